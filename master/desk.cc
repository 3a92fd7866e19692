#include "master/desk.h"

#include <algorithm>

#include "lib/spec/member_name.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

using Question = pb::Question;

absl::StatusOr<bool> AtOnce(pb::Answer& /*answer*/) { return true; }

// These say nothing of the variables, and are needed while partitions cannot follow the journal.
bool IsAboutPlaces(const Question& question) {
  return question.has_hello() || question.has_routes() || question.has_servers();
}

}  // namespace

Desk::Desk(Surroundings surroundings)
    : job_(std::move(surroundings)),
      journal_(job_.manifest.job().spec().training(), job_.manifest.checkpoint().journal()) {
  gates_.SetWorkers(job_.manifest.job().spec().worker().replicas());
}

void Desk::OnQuestion(Question question) {
  Caller& caller = callers_[question.id().client()];
  if (question.id().number() < caller.question.id().number()) return;
  const bool is_outdated =
      caller.answer.code() == static_cast<int>(absl::StatusCode::kUnavailable) ||
      (caller.answer.era() != 0 && caller.answer.era() != era_);
  if (question.id().number() == caller.question.id().number() && !is_outdated) {
    caller.answered = false;
    return;
  }
  caller.question = std::move(question);
  Open(caller);
}

void Desk::Open(Caller& caller) {
  caller.answer.Clear();
  caller.due_at.reset();
  caller.answered = false;
  absl::StatusOr<Ready> ready = Begin(caller);
  if (!ready.ok()) return Refuse(ready.status(), caller);
  caller.ready = *std::move(ready);
}

void Desk::Refuse(const absl::Status& error, Caller& caller) {
  caller.answer.Clear();
  caller.answer.set_code(static_cast<int>(error.code()));
  caller.answer.set_message(Printable(MessageOf(error)));
  caller.due_at = 0;
}

absl::StatusOr<Desk::Ready> Desk::Begin(Caller& caller) {
  const Question& question = caller.question;
  if (gates_.IsDisplaced(question.member()))
    return absl::CancelledError("another process has taken this worker's place");
  if (era_ == 0 || job_.members.Find(question.member()) == nullptr)
    return absl::UnavailableError("the master is not ready");
  if (question.has_hello()) return Greet(caller);
  // Before the era, since a checkpoint may hold a write whose answer never arrived.
  if (question.has_commit() &&
      journal_.ReceiptOf(question.id().client(), question.commit().write()))
    return AtOnce;
  if (question.era() != era_)
    return absl::AbortedError(
        "the job has gone back to a checkpoint; reconnect, and go on from there");

  switch (question.topic_case()) {
    case Question::kRoutes:
      return [this](pb::Answer& answer) {
        if (job_.routes().owners().empty()) return false;
        *answer.mutable_routes() = job_.routes();
        return true;
      };
    case Question::kServers: return FindServers(question.servers());
    case Question::kStanding: return AtOnce;
    case Question::kSave:
      return AwaitCheckpoint(question.save().empty()
                                 ? absl::StrFormat("version-%d", journal_.state().version())
                                 : question.save());
    case Question::kFlush:
      if (journal_.state().sequence() == job_.manifest.checkpoint().journal().sequence())
        return AtOnce;
      return AwaitCheckpoint(std::nullopt);
    case Question::kRestore: return Restore(question.restore());
    case Question::kDeclare:
    case Question::kDescribe:
    case Question::kCommit: return BeginOnVariables(caller);
    default: return BeginAtGates(caller);
  }
}

absl::StatusOr<Desk::Ready> Desk::Greet(Caller& caller) {
  const int index = caller.question.seat();
  if (index >= gates_.workers())
    return Error(absl::StatusCode::kOutOfRange,
                 "this is worker %d, but the job has %s, counted from 0", index,
                 Counted(gates_.workers(), "worker"));
  if (index >= 0) gates_.Seat(index, caller.question.member());
  caller.answer.set_job_id(job_.manifest.job_id());
  *caller.answer.mutable_setup() = job_.setup;
  return AtOnce;
}

absl::StatusOr<Desk::Ready> Desk::BeginOnVariables(Caller& caller) {
  const Question& question = caller.question;
  if (question.has_commit()) {
    if (question.commit().kind() == Question::Commit::REPORT) gates_.OnStep(question.seat());
    SHOAL_RETURN_IF_ERROR(journal_.Commit(question.id().client(), question.commit(),
                                          gates_.in_rounds(), caller.answer));
    return AtOnce;
  }
  if (question.has_declare()) SHOAL_RETURN_IF_ERROR(journal_.Declare(question.declare()));
  SHOAL_ASSIGN_OR_RETURN(
      *caller.answer.mutable_variable(),
      journal_.Describe(question.has_declare() ? question.declare().name() : question.describe()));
  return AtOnce;
}

absl::StatusOr<Desk::Ready> Desk::BeginAtGates(Caller& caller) {
  Question& question = caller.question;
  const int seat = question.seat();
  if (seat < 0)
    return absl::FailedPreconditionError(
        "only workers wait for each other, and this process is none");
  gates_.Seat(seat, question.member());  // It may have been taken for lost.
  switch (question.topic_case()) {
    case Question::kEnterAsync:
      SHOAL_RETURN_IF_ERROR(gates_.EnterAsync(seat, question.enter_async()));
      return [this, seat](pb::Answer& /*answer*/) { return gates_.MayPassAsync(seat); };
    case Question::kEnterRound:
      SHOAL_RETURN_IF_ERROR(gates_.EnterRound(seat));
      return [this, seat](pb::Answer& /*answer*/) { return gates_.TakeTicket(seat); };
    case Question::kLeaveRound: gates_.ReturnTicket(seat); return AtOnce;
    case Question::kFinish: gates_.Finish(seat); return AtOnce;
    case Question::kAwaitFinished:
      return [this, seat, percent = question.await_finished()](pb::Answer& /*answer*/) {
        return gates_.HaveFinished(percent, seat);
      };
    case Question::kBarrier: return Meet(seat, "the barrier " + Quoted(question.barrier()), {});
    case Question::kAllReduce:
      return Meet(seat, "the all-reduce " + Quoted(question.all_reduce().name()),
                  std::move(*question.mutable_all_reduce()->mutable_summands()));
    default:
      return absl::UnimplementedError(
          "this master does not know that question; upgrade the job's image");
  }
}

absl::StatusOr<Desk::Ready> Desk::Meet(int seat, std::string meeting, pb::Summands summands) {
  SHOAL_RETURN_IF_ERROR(gates_.Arrive(seat, std::move(meeting), std::move(summands)));
  return [this, seat](pb::Answer& answer) -> absl::StatusOr<bool> {
    std::optional<absl::StatusOr<pb::Summands>> outcome = gates_.TakeOutcome(seat);
    if (!outcome) return false;
    SHOAL_ASSIGN_OR_RETURN(*answer.mutable_sum(), *std::move(outcome));
    return true;
  };
}

absl::StatusOr<Desk::Ready> Desk::FindServers(const std::string& group) {
  std::vector<std::string> groups;
  for (const pb::ModelServerSpec& spec : job_.manifest.job().spec().model_servers())
    groups.push_back(spec.name());
  if (std::ranges::count(groups, group) == 0) {
    return Error(absl::StatusCode::kNotFound, "there is no model server %s; %s", Quoted(group),
                 groups.empty() ? "add it to spec.modelServers" : Suggestion(group, groups));
  }
  return [this, group](pb::Answer& answer) {
    for (const auto& [id, member] : job_.members.servers()) {
      const pb::ServerReport& server = member.report.server();
      if (server.group() == group && !server.address().empty())
        answer.add_servers(server.address());
    }
    return !answer.servers().empty();
  };
}

Desk::Ready Desk::AwaitCheckpoint(std::optional<std::string> name) {
  saves_[++last_ticket_] = std::move(name);
  return [this, ticket = last_ticket_](pb::Answer& /*answer*/) { return !saves_.contains(ticket); };
}

Desk::Wishes Desk::wishes() const {
  Wishes wishes{last_ticket_};
  for (const auto& [ticket, name] : saves_) {
    if (name) wishes.names.push_back(*name);
  }
  return wishes;
}

void Desk::OnSaved(const Wishes& wishes) {
  saves_.erase(saves_.begin(), saves_.upper_bound(wishes.ticket));
}

absl::StatusOr<Desk::Ready> Desk::Restore(const std::string& name) {
  if (job_.manifest.job().spec().has_data())
    return absl::FailedPreconditionError(
        "a job with spec.data cannot be taken back by its program, since its tasks would count "
        "twice");
  std::vector<std::string> names;
  for (const pb::NamedCheckpoint& saved : job_.manifest.saved()) names.push_back(saved.name());
  if (name.empty() && names.empty()) return AtOnce;
  if (!name.empty() && std::ranges::count(names, name) == 0) {
    return Error(absl::StatusCode::kNotFound, "there is no checkpoint %s; %s", Quoted(name),
                 names.empty() ? "none has been saved" : Suggestion(name, names));
  }
  if (restore_) return absl::UnavailableError("another restore is under way");
  restore_ = name.empty() ? names.back() : name;
  return [](pb::Answer& /*answer*/) { return false; };
}

const pb::Checkpoint* Desk::wanted_restore() const {
  const auto& saved = job_.manifest.saved();
  const auto found = std::ranges::find(saved, restore_, &pb::NamedCheckpoint::name);
  return found == saved.end() ? nullptr : &found->checkpoint();
}

void Desk::OnRestored(const absl::Status& outcome) {
  restore_.reset();
  if (outcome.ok()) era_ = 0;
  for (auto& [client, caller] : callers_) {
    if (caller.question.has_restore() && !caller.due_at) Refuse(outcome, caller);
  }
}

void Desk::OnGone(MemberId member) {
  gates_.OnGone(member);
  std::erase_if(callers_,
                [&](const auto& entry) { return entry.second.question.member() == member; });
}

void Desk::OnSupervision(const pb::Supervision& supervision) {
  for (const std::string& name : supervision.completed()) gates_.OnCompleted(IndexIn(name));
  gates_.SetWorkers(supervision.replicas().workers());
}

void Desk::BeginEra(Serial era) {
  era_ = era;
  journal_ = Journal(job_.manifest.job().spec().training(), job_.manifest.checkpoint().journal());
  gates_.Reset();
  saves_.clear();
  restore_.reset();
  for (auto& [client, caller] : callers_) {
    if (!caller.answered && caller.due_at != 0) Open(caller);
  }
}

void Desk::Poll(Caller& caller) {
  if (caller.due_at) return;
  if (gates_.IsDisplaced(caller.question.member())) return Open(caller);
  const absl::StatusOr<bool> ready = caller.ready(caller.answer);
  if (!ready.ok()) return Refuse(ready.status(), caller);
  if (!*ready) return;
  caller.due_at = IsAboutPlaces(caller.question) ? 0 : journal_.state().sequence();
  caller.answer.set_era(era_);
  caller.answer.set_sequence(journal_.state().sequence());
  caller.answer.set_version(journal_.state().version());
  caller.answer.set_workers(gates_.workers());
  caller.answer.set_finished(gates_.finished());
  caller.answer.set_is_late(gates_.IsLate(caller.question.seat()));
}

Desk::Answers Desk::TakeAnswers() {
  if (wanted_restore() == nullptr && restore_)
    OnRestored(absl::NotFoundError("that checkpoint has just given way to a newer one"));
  if (const std::optional<int> tickets = gates_.TakeEndedRound()) journal_.EndRound(*tickets);
  gates_.SettleMeetings();
  Answers answers;
  for (auto& [client, caller] : callers_) {
    if (caller.answered) continue;
    Poll(caller);
    if (!caller.due_at || *caller.due_at > journal_.followed()) continue;
    caller.answered = true;
    caller.answer.set_number(caller.question.id().number());
    answers.emplace_back(client, caller.answer);
  }
  return answers;
}

}  // namespace shoal

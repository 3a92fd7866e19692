#include "master/workload/program/program_service.h"

#include <algorithm>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/member_name.h"

namespace shoal {
namespace {

using Question = pb::Question;

absl::StatusOr<bool> AtOnce(pb::Answer& /*answer*/) { return true; }

// These say nothing of the variables, and are needed while partitions cannot follow the journal.
bool IsAboutAddresses(const Question& question) {
  return question.has_hello() || question.has_routes() || question.has_servers();
}

}  // namespace

ProgramService::ProgramService(const JobState& job)
    : job_(job), journal_(job_.spec().training(), job_.committed.checkpoint().journal()) {
  rendezvous_.SetWorkers(job_.spec().worker().replicas());
}

void ProgramService::OnQuestion(Question question) {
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

void ProgramService::Open(Caller& caller) {
  caller.answer.Clear();
  caller.due_at.reset();
  caller.answered = false;
  absl::StatusOr<Ready> ready = Begin(caller);
  if (!ready.ok()) return Refuse(ready.status(), caller);
  caller.ready = *std::move(ready);
}

void ProgramService::Refuse(const absl::Status& error, Caller& caller) {
  caller.answer.Clear();
  caller.answer.set_code(static_cast<int>(error.code()));
  caller.answer.set_message(Printable(MessageOf(error)));
  caller.due_at = 0;
}

absl::StatusOr<ProgramService::Ready> ProgramService::Begin(Caller& caller) {
  const Question& question = caller.question;
  if (rendezvous_.IsDisplaced(question.member()))
    return absl::CancelledError("another process has taken this worker's place");
  if (era_ == 0 || !job_.members.Contains(question.member()))
    return absl::UnavailableError("the master is not ready");
  if (question.has_hello()) return Greet(caller);
  // This comes before the era is checked, since a checkpoint may hold a write whose answer never
  // arrived.
  if (question.has_commit() &&
      journal_.ReceiptOf(question.id().client(), question.commit().write()))
    return AtOnce;
  if (question.era() != era_)
    return absl::AbortedError(
        "the job has a new master or has gone back to a checkpoint; reconnect, and go on from "
        "there");

  switch (question.topic_case()) {
    case Question::kRoutes:
      return [this](pb::Answer& answer) {
        if (job_.placement->routes().owners().empty()) return false;
        *answer.mutable_routes() = job_.placement->routes();
        return true;
      };
    case Question::kServers: return FindServers(question.servers());
    case Question::kStanding: return AtOnce;
    case Question::kSave:
      return AwaitCheckpoint(question.save().empty()
                                 ? absl::StrFormat("version-%d", journal_.state().version())
                                 : question.save());
    case Question::kFlush:
      if (journal_.state().sequence() == job_.committed.checkpoint().journal().sequence())
        return AtOnce;
      return AwaitCheckpoint(std::nullopt);
    case Question::kRestore: return Restore(question.restore());
    case Question::kDeclare:
    case Question::kDescribe:
    case Question::kCommit: return BeginOnVariables(caller);
    default: return BeginWait(caller);
  }
}

absl::StatusOr<ProgramService::Ready> ProgramService::Greet(Caller& caller) {
  const int index = caller.question.worker_index();
  if (index >= rendezvous_.workers())
    return Error(absl::StatusCode::kOutOfRange,
                 "this is worker %d, but the job has %s, counted from 0", index,
                 Counted(rendezvous_.workers(), "worker"));
  if (index >= 0) rendezvous_.Register(index, caller.question.member());
  caller.answer.set_job_id(job_.committed.job_id());
  *caller.answer.mutable_setup() = job_.setup;
  return AtOnce;
}

absl::StatusOr<ProgramService::Ready> ProgramService::BeginOnVariables(Caller& caller) {
  const Question& question = caller.question;
  if (question.has_commit()) {
    if (question.commit().kind() == Question::Commit::REPORT)
      rendezvous_.OnStep(question.worker_index());
    SHOAL_RETURN_IF_ERROR(journal_.Commit(question.id().client(), question.commit(),
                                          rendezvous_.in_rounds(), caller.answer));
    return AtOnce;
  }
  if (question.has_declare()) SHOAL_RETURN_IF_ERROR(journal_.Declare(question.declare()));
  SHOAL_ASSIGN_OR_RETURN(
      *caller.answer.mutable_variable(),
      journal_.Describe(question.has_declare() ? question.declare().name() : question.describe()));
  return AtOnce;
}

absl::StatusOr<ProgramService::Ready> ProgramService::BeginWait(Caller& caller) {
  Question& question = caller.question;
  const int worker = question.worker_index();
  if (worker < 0)
    return absl::FailedPreconditionError(
        "only workers wait for each other, and this process is none");
  rendezvous_.Register(worker, question.member());  // It may have been taken for lost.
  switch (question.topic_case()) {
    case Question::kEnterAsync:
      SHOAL_RETURN_IF_ERROR(rendezvous_.EnterAsync(worker, question.enter_async()));
      return [this, worker](pb::Answer& /*answer*/) { return rendezvous_.MayPassAsync(worker); };
    case Question::kEnterRound:
      SHOAL_RETURN_IF_ERROR(rendezvous_.EnterRound(worker));
      return [this, worker](pb::Answer& /*answer*/) { return rendezvous_.TakeTicket(worker); };
    case Question::kLeaveRound: rendezvous_.ReturnTicket(worker); return AtOnce;
    case Question::kFinish: rendezvous_.Finish(worker); return AtOnce;
    case Question::kAwaitFinished:
      return [this, worker, percent = question.await_finished()](pb::Answer& /*answer*/) {
        return rendezvous_.HaveFinished(percent, worker);
      };
    case Question::kBarrier:
      return JoinCollective(worker, "the barrier " + Quoted(question.barrier()), {});
    case Question::kAllReduce:
      return JoinCollective(worker, "the all-reduce " + Quoted(question.all_reduce().name()),
                            std::move(*question.mutable_all_reduce()->mutable_summands()));
    default:
      return absl::UnimplementedError(
          "this master does not know that question; upgrade the job's image");
  }
}

absl::StatusOr<ProgramService::Ready> ProgramService::JoinCollective(int worker,
                                                                     std::string collective,
                                                                     pb::Summands summands) {
  SHOAL_RETURN_IF_ERROR(rendezvous_.Arrive(worker, std::move(collective), std::move(summands)));
  return [this, worker](pb::Answer& answer) -> absl::StatusOr<bool> {
    std::optional<absl::StatusOr<pb::Summands>> outcome = rendezvous_.TakeOutcome(worker);
    if (!outcome) return false;
    SHOAL_ASSIGN_OR_RETURN(*answer.mutable_sum(), *std::move(outcome));
    return true;
  };
}

absl::StatusOr<ProgramService::Ready> ProgramService::FindServers(const std::string& group) {
  std::vector<std::string> groups;
  for (const pb::ModelServerSpec& spec : job_.spec().model_servers()) groups.push_back(spec.name());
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

ProgramService::Ready ProgramService::AwaitCheckpoint(std::optional<std::string> name) {
  saves_[++last_request_] = std::move(name);
  return
      [this, number = last_request_](pb::Answer& /*answer*/) { return !saves_.contains(number); };
}

ProgramService::SaveRequests ProgramService::save_requests() const {
  SaveRequests requests{last_request_};
  for (const auto& [number, name] : saves_) {
    if (name) requests.names.push_back(*name);
  }
  return requests;
}

void ProgramService::OnSaved(const SaveRequests& requests) {
  saves_.erase(saves_.begin(), saves_.upper_bound(requests.last));
}

absl::StatusOr<ProgramService::Ready> ProgramService::Restore(const std::string& name) {
  if (job_.spec().has_data())
    return absl::FailedPreconditionError(
        "a job with spec.data cannot be taken back by its program, since its tasks would count "
        "twice");
  std::vector<std::string> names;
  for (const pb::NamedCheckpoint& saved : job_.committed.saved()) names.push_back(saved.name());
  if (name.empty() && names.empty()) return AtOnce;
  if (!name.empty() && std::ranges::count(names, name) == 0) {
    return Error(absl::StatusCode::kNotFound, "there is no checkpoint %s; %s", Quoted(name),
                 names.empty() ? "none has been saved" : Suggestion(name, names));
  }
  if (job_.committed.has_stream())
    return Invalid("a job with spec.data.stream goes back only through shoal rollback");
  if (restore_) return absl::UnavailableError("another restore is under way");
  restore_ = name.empty() ? names.back() : name;
  return [](pb::Answer& /*answer*/) { return false; };
}

const pb::Checkpoint* ProgramService::wanted_restore() const {
  const auto& saved = job_.committed.saved();
  const auto found = std::ranges::find(saved, restore_, &pb::NamedCheckpoint::name);
  return found == saved.end() ? nullptr : &found->checkpoint();
}

void ProgramService::OnRestored(const absl::Status& outcome) {
  restore_.reset();
  if (outcome.ok()) era_ = 0;
  for (auto& [client, caller] : callers_) {
    if (caller.question.has_restore() && !caller.due_at) Refuse(outcome, caller);
  }
}

void ProgramService::OnGone(MemberId member) {
  rendezvous_.OnGone(member);
  std::erase_if(callers_,
                [&](const auto& entry) { return entry.second.question.member() == member; });
}

void ProgramService::OnSupervision(const pb::Supervision& supervision) {
  for (const std::string& name : supervision.completed()) rendezvous_.OnCompleted(IndexIn(name));
  rendezvous_.SetWorkers(supervision.replicas().workers());
}

void ProgramService::BeginEra(Serial era, Journal journal) {
  era_ = era;
  journal_ = std::move(journal);
  rendezvous_.Reset();
  saves_.clear();
  restore_.reset();
  for (auto& [client, caller] : callers_) {
    if (!caller.answered && caller.due_at != 0) Open(caller);
  }
}

void ProgramService::Poll(Caller& caller) {
  if (caller.due_at) return;
  if (rendezvous_.IsDisplaced(caller.question.member())) return Open(caller);
  const absl::StatusOr<bool> ready = caller.ready(caller.answer);
  if (!ready.ok()) return Refuse(ready.status(), caller);
  if (!*ready) return;
  caller.due_at = IsAboutAddresses(caller.question) ? 0 : journal_.state().sequence();
  caller.answer.set_era(era_);
  caller.answer.set_sequence(journal_.state().sequence());
  caller.answer.set_version(journal_.state().version());
  caller.answer.set_workers(rendezvous_.workers());
  caller.answer.set_finished(rendezvous_.finished());
  caller.answer.set_is_late(rendezvous_.IsLate(caller.question.worker_index()));
}

Answers ProgramService::TakeAnswers() {
  if (wanted_restore() == nullptr && restore_)
    OnRestored(absl::NotFoundError("that checkpoint has just given way to a newer one"));
  if (const std::optional<int> tickets = rendezvous_.TakeEndedRound()) journal_.EndRound(*tickets);
  rendezvous_.CompleteCollectives();
  Answers answers;
  for (auto& [client, caller] : callers_) {
    if (caller.answered) continue;
    Poll(caller);
    if (!caller.due_at || *caller.due_at > journal_.followed()) continue;
    caller.answered = true;
    caller.answer.set_followed(journal_.followed());
    caller.answer.set_number(caller.question.id().number());
    answers.emplace_back(client, caller.answer);
  }
  return answers;
}

}  // namespace shoal

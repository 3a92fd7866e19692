#include "sdk/client/session.h"

#include "lib/base/clock.h"
#include "lib/spec/member_name.h"
#include "lib/spec/spec.h"
#include "lib/base/status.h"

namespace shoal {
namespace {

constexpr absl::Duration kRetryPause = absl::Milliseconds(10);

// For a large question to get there, and its answer back.
constexpr absl::Duration kTimePerMiB = absl::Seconds(1);

// A worker that has just been added may be up before the master has heard that it should be.
constexpr absl::Duration kTimeToBeExpected = absl::Seconds(3);

}  // namespace

Session::Session(Identity identity, std::shared_ptr<Lifeline> lifeline)
    : identity_(std::move(identity)),
      lifeline_(std::move(lifeline)),
      id_(Unguessable() | 1),
      seat_(GroupIn(identity_.name).empty() ? IndexIn(identity_.name) : -1),
      master_(RpcClient::Create(kAskMethod, identity_.token)),
      ps_(identity_.token),
      on_end_(lifeline_->ended(), [this] {
        master_->Wake();
        ps_.Reconsider();
      }) {}

absl::Status Session::Greet(absl::Time deadline) {
  pb::Question hello;
  hello.mutable_hello();
  absl::StatusOr<pb::Answer> answer = Ask(hello, deadline);
  for (const absl::Time until = std::min(deadline, Now() + kTimeToBeExpected);
       absl::IsOutOfRange(answer.status());) {
    if (Now() > until) return Invalid("%s", answer.status().message());
    SHOAL_RETURN_IF_ERROR(PauseBeforeRetry());
    answer = Ask(hello, absl::InfiniteFuture());
  }
  SHOAL_RETURN_IF_ERROR(answer.status());
  if (era_ != answer->era()) has_written_ = false;
  era_ = answer->era();
  job_id_ = answer->job_id();
  setup_ = answer->setup();
  routes_.Clear();
  return absl::OkStatus();
}

absl::StatusOr<pb::Answer> Session::Ask(pb::Question question, absl::Time deadline) {
  question.mutable_id()->set_client(id_);
  question.mutable_id()->set_number(++questions_);
  question.set_member(lifeline_->member());
  question.set_era(era_);
  question.set_seat(seat_);
  const absl::Duration patience =
      LeaseOf(spec()) / 2 + kTimePerMiB * (question.ByteSizeLong() >> 20);
  while (true) {
    SHOAL_RETURN_IF_ERROR(lifeline_->WhyEnded());
    master_->Send(identity_.master, question, inbox_);
    // A master that has taken this process for lost has forgotten the question.
    SHOAL_ASSIGN_OR_RETURN(const bool answered,
                           AwaitAnswer(questions_, std::min(deadline, Now() + patience)));
    if (answered) break;
    if (Now() >= deadline)
      return Error(absl::StatusCode::kUnavailable, "no master is ready at %s", identity_.master);
    SHOAL_RETURN_IF_ERROR(PauseBeforeRetry());
  }
  if (inbox_.code() != 0)
    return absl::Status(static_cast<absl::StatusCode>(inbox_.code()), inbox_.message());
  if (inbox_.era() != 0) {
    standing_.set_sequence(inbox_.sequence());
    standing_.set_version(inbox_.version());
    standing_.set_workers(inbox_.workers());
    standing_.set_finished(inbox_.finished());
    standing_.set_is_late(inbox_.is_late());
  }
  return std::move(inbox_);
}

absl::StatusOr<bool> Session::AwaitAnswer(int64_t number, absl::Time deadline) {
  while (true) {
    const RpcClient::Event event = master_->Next(deadline);
    switch (event.kind) {
      case RpcClient::Event::Kind::kMessage:
        if (inbox_.number() == number)
          return inbox_.code() != static_cast<int>(absl::StatusCode::kUnavailable);
        break;
      case RpcClient::Event::Kind::kEnded:
        if (absl::IsUnauthenticated(event.status) || absl::IsUnimplemented(event.status))
          return Within("the master refused", event.status);
        return false;
      case RpcClient::Event::Kind::kWoken: SHOAL_RETURN_IF_ERROR(lifeline_->WhyEnded()); break;
      case RpcClient::Event::Kind::kTimeout:
        master_->Drop(identity_.master);  // It may lead to a master that has been replaced.
        return false;
    }
  }
}

absl::StatusOr<Session::Replies> Session::Exchange(const Requests& requests) {
  Replies replies;
  while (!requests.empty()) {
    if (routes_.owners().empty()) {
      pb::Question question;
      question.mutable_routes();
      SHOAL_ASSIGN_OR_RETURN(const pb::Answer answer, Ask(question));
      routes_ = answer.routes();
    }
    SHOAL_ASSIGN_OR_RETURN(const bool done, TryToExchange(requests, replies));
    if (done) break;
    routes_.Clear();
    SHOAL_RETURN_IF_ERROR(PauseBeforeRetry());
  }
  return replies;
}

absl::StatusOr<bool> Session::TryToExchange(const Requests& requests, Replies& replies) {
  std::vector<PsCall> calls(routes_.addresses_size());
  for (const auto& [partition, request] : requests) {
    PsCall& call = calls[routes_.owners(partition)];
    call.address = routes_.addresses(static_cast<int>(routes_.owners(partition)));
    call.request.set_job_id(job_id_);
    pb::VariableRequest::Share& share = *call.request.mutable_variables()->add_shares() = request;
    share.set_partition(partition);
    share.set_ownership(routes_.ownerships(partition));
  }
  std::erase_if(calls, [](const PsCall& call) { return call.address.empty(); });
  const auto still_wanted = [&](const std::string& /*address*/) {
    return !lifeline_->ended().stop_requested();
  };
  if (!ps_.Call(calls, LeaseOf(spec()) + absl::Seconds(5), still_wanted).ok()) return false;
  for (PsCall& call : calls) {
    if (call.reply.refusal() == pb::PsReply::MALFORMED) return Invalid("%s", call.reply.message());
    const auto& asked = call.request.variables().shares();
    if (call.reply.variables().shares_size() != asked.size()) return false;
    for (int i = 0; i < asked.size(); ++i)
      replies[static_cast<int>(asked[i].partition())].Swap(
          call.reply.mutable_variables()->mutable_shares(i));
  }
  return true;
}

absl::StatusOr<pb::Answer> Session::Write(Requests requests, pb::Question::Commit commit) {
  commit.set_write(NextWrite());
  while (true) {
    commit.set_staged_at(standing_.sequence());
    for (auto& request : requests) {
      pb::StagedWrite& write = *request.second.mutable_write();
      write.mutable_id()->set_client(id_);
      write.mutable_id()->set_number(commit.write());
      write.set_staged_at(commit.staged_at());
    }
    SHOAL_RETURN_IF_ERROR(Exchange(requests).status());
    pb::Question question;
    *question.mutable_commit() = commit;
    SHOAL_ASSIGN_OR_RETURN(pb::Answer answer, Ask(std::move(question)));
    if (answer.verdict() == pb::Answer::STAGE_AGAIN) continue;
    has_written_ = true;
    return answer;
  }
}

absl::Status Session::Flush() {
  if (!has_written_) return absl::OkStatus();
  pb::Question question;
  question.mutable_flush();
  SHOAL_RETURN_IF_ERROR(Ask(question).status());
  has_written_ = false;
  return absl::OkStatus();
}

absl::Status Session::PauseBeforeRetry() const {
  Pause(kRetryPause, lifeline_->ended());
  return lifeline_->WhyEnded();
}

}  // namespace shoal

#include "sdk/client/session.h"

#include "lib/base/status.h"
#include "lib/spec/member_name.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

constexpr absl::Duration kRetryPause = absl::Milliseconds(10);

// For a large question to get there, and its answer back.
constexpr absl::Duration kTimePerMiB = absl::Seconds(1);

// A worker that has just been added may be up before the master has heard that it should be.
constexpr absl::Duration kTimeToBeExpected = absl::Seconds(3);

}  // namespace

Session::Session(Identity identity, std::shared_ptr<Lifetime> lifetime)
    : identity_(std::move(identity)),
      lifetime_(std::move(lifetime)),
      id_(runtime().NewId()),
      worker_index_(GroupIn(identity_.name).empty() ? IndexIn(identity_.name) : -1),
      master_(runtime().NewClient(kAskMethod, identity_.token)),
      ps_(runtime().NewClient(kExchangeMethod, identity_.token)),
      on_end_(lifetime_->ended(), [this] {
        master_->Wake();
        ps_.Reconsider();
      }) {}

absl::Status Session::Greet(absl::Time deadline) {
  pb::Question hello;
  hello.mutable_hello();
  absl::StatusOr<pb::Answer> answer = Ask(hello, deadline);
  for (const absl::Time until = std::min(deadline, runtime().Now() + kTimeToBeExpected);
       absl::IsOutOfRange(answer.status());) {
    if (runtime().Now() > until) return Invalid("%s", answer.status().message());
    SHOAL_RETURN_IF_ERROR(PauseBeforeRetry());
    answer = Ask(hello, absl::InfiniteFuture());
  }
  SHOAL_RETURN_IF_ERROR(answer.status());
  era_ = answer->era();
  job_id_ = answer->job_id();
  setup_ = answer->setup();
  routes_.Clear();
  return absl::OkStatus();
}

absl::StatusOr<pb::Answer> Session::Ask(pb::Question question, absl::Time deadline) {
  question.mutable_id()->set_client(id_);
  question.mutable_id()->set_number(++questions_);
  question.set_member(lifetime_->member());
  question.set_era(era_);
  question.set_worker_index(worker_index_);
  const absl::Duration patience =
      LeaseOf(spec()) / 2 + kTimePerMiB * (question.ByteSizeLong() >> 20);
  absl::Time redial_at = std::min(deadline, runtime().Now() + patience);
  while (true) {
    SHOAL_RETURN_IF_ERROR(lifetime_->WhyEnded());
    master_->Send(identity_.master, question, inbox_);
    // A master that has taken this process for lost has forgotten the question.
    SHOAL_ASSIGN_OR_RETURN(const bool answered, AwaitAnswer(questions_, redial_at));
    if (answered) break;
    // The stream may lead to a master that has been replaced, which is silent or never ready.
    if (runtime().Now() >= redial_at) {
      master_->Drop(identity_.master);
      redial_at = std::min(deadline, runtime().Now() + patience);
    }
    if (runtime().Now() >= deadline)
      return Error(absl::StatusCode::kUnavailable, "no master is ready at %s", identity_.master);
    SHOAL_RETURN_IF_ERROR(PauseBeforeRetry());
  }
  if (inbox_.code() != 0)
    return absl::Status(static_cast<absl::StatusCode>(inbox_.code()), inbox_.message());
  if (inbox_.era() != 0) {
    job_state_.set_sequence(inbox_.sequence());
    job_state_.set_followed(inbox_.followed());
    job_state_.set_version(inbox_.version());
    job_state_.set_workers(inbox_.workers());
    job_state_.set_finished(inbox_.finished());
    job_state_.set_is_late(inbox_.is_late());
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
      case RpcClient::Event::Kind::kWoken: SHOAL_RETURN_IF_ERROR(lifetime_->WhyEnded()); break;
      case RpcClient::Event::Kind::kTimeout: return false;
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
    share.set_followed(job_state_.followed());
    share.set_ownership(routes_.ownerships(partition));
  }
  std::erase_if(calls, [](const PsCall& call) { return call.address.empty(); });
  const auto still_wanted = [&](const std::string& /*address*/) {
    return !lifetime_->ended().stop_requested();
  };
  if (!ps_.Call(calls, runtime().Now() + PsTimeoutOf(spec()), still_wanted).ok()) return false;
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
  for (const auto& [partition, request] : requests) commit.add_staged_on(partition);
  while (true) {
    commit.set_staged_at(job_state_.sequence());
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
  runtime().Pause(kRetryPause, lifetime_->ended());
  return lifetime_->WhyEnded();
}

}  // namespace shoal

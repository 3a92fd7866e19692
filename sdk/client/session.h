#pragma once

#include <map>
#include <memory>

#include "proto/program.pb.h"
#include "sdk/client/lifetime.h"
#include "worker/ps_caller.h"

namespace shoal {

// One client's talk with the master and the ps about variables. Every call waits out moves and
// outages, and is carried out once however often it is sent. For one thread.
class Session {
 public:
  // By partition.
  using Requests = std::map<int, pb::VariableRequest::Share>;
  using Replies = std::map<int, pb::VariableReply::Share>;

  Session(Identity identity, std::shared_ptr<Lifetime> lifetime);

  const Identity& identity() const { return identity_; }
  const std::shared_ptr<Lifetime>& lifetime() const { return lifetime_; }
  Runtime& runtime() const { return lifetime_->runtime(); }
  uint64_t id() const { return id_; }
  int worker_index() const { return worker_index_; }  // Negative in a model server.

  // Begins the job's present era. UNAVAILABLE if no master lets it by the deadline.
  absl::Status Greet(absl::Time deadline);
  Serial era() const { return era_; }
  const pb::JobSpec& spec() const { return setup_.spec(); }
  int partitions() const { return spec().ps().partitions(); }

  // What the master's last answer said about the job as a whole.
  const pb::Answer& job_state() const { return job_state_; }

  absl::StatusOr<pb::Answer> Ask(pb::Question question,
                                 absl::Time deadline = absl::InfiniteFuture());
  absl::StatusOr<Replies> Exchange(const Requests& requests);

  // Stages the writes of `requests`, and commits them.
  absl::StatusOr<pb::Answer> Write(Requests requests, pb::Question::Commit commit);
  int64_t NextWrite() { return ++writes_; }

  // Waits until a checkpoint has all that has been written, by this client or on its behalf.
  absl::Status Flush();
  void NoteWriteByAnother() { has_written_ = true; }

  // An error if the lifetime ends meanwhile.
  absl::Status PauseBeforeRetry() const;

 private:
  // False if it is to be sent again.
  absl::StatusOr<bool> AwaitAnswer(int64_t number, absl::Time deadline);
  absl::StatusOr<bool> TryToExchange(const Requests& requests, Replies& replies);

  const Identity identity_;
  const std::shared_ptr<Lifetime> lifetime_;
  const uint64_t id_;
  const int worker_index_;
  const std::unique_ptr<RpcClient> master_;
  PsCaller ps_;
  const std::stop_callback<std::function<void()>> on_end_;

  int64_t questions_ = 0;
  int64_t writes_ = 0;
  bool has_written_ = false;  // In this era, since the last flush.
  Serial era_ = 0;
  uint64_t job_id_ = 0;
  pb::Setup setup_;
  pb::Routes routes_;
  pb::Answer inbox_;
  pb::Answer job_state_;
};

}  // namespace shoal

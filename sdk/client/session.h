#pragma once

#include <map>
#include <memory>

#include "sdk/client/presence.h"
#include "worker/ps_caller.h"
#include "proto/program.pb.h"

namespace shoal {

// One client's talk with the master and the ps about variables. Every call waits out moves and
// outages, and is carried out once however often it is sent. For one thread.
class Session {
 public:
  // By partition.
  using Requests = std::map<int, pb::VariableRequest::Share>;
  using Replies = std::map<int, pb::VariableReply::Share>;

  Session(Identity identity, std::shared_ptr<Lifeline> lifeline);

  const Identity& identity() const { return identity_; }
  const std::shared_ptr<Lifeline>& lifeline() const { return lifeline_; }
  uint64_t id() const { return id_; }
  int seat() const { return seat_; }

  // Begins the job's present era. UNAVAILABLE if no master lets it by the deadline.
  absl::Status Greet(absl::Time deadline);
  Serial era() const { return era_; }
  const pb::JobSpec& spec() const { return setup_.spec(); }
  int partitions() const { return spec().ps().partitions(); }

  // The header of the last answer.
  const pb::Answer& standing() const { return standing_; }

  absl::StatusOr<pb::Answer> Ask(pb::Question question,
                                 absl::Time deadline = absl::InfiniteFuture());
  absl::StatusOr<Replies> Exchange(const Requests& requests);

  // Stages the writes of `requests`, and commits them.
  absl::StatusOr<pb::Answer> Write(Requests requests, pb::Question::Commit commit);
  int64_t NextWrite() { return ++writes_; }

  // Waits until a checkpoint has all that has been written, by this client or on its behalf.
  absl::Status Flush();
  void NoteWriteByAnother() { has_written_ = true; }

  // An error if the lifeline ends meanwhile.
  absl::Status PauseBeforeRetry() const;

 private:
  // False if it is to be sent again.
  absl::StatusOr<bool> AwaitAnswer(int64_t number, absl::Time deadline);
  absl::StatusOr<bool> TryToExchange(const Requests& requests, Replies& replies);

  const Identity identity_;
  const std::shared_ptr<Lifeline> lifeline_;
  const uint64_t id_;
  const int seat_;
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
  pb::Answer standing_;
};

}  // namespace shoal

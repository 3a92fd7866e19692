#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "master/job_state.h"
#include "master/workload/program/journal.h"
#include "master/workload/program/rendezvous.h"
#include "master/workload/workload.h"

namespace shoal {

// Answers the questions of a custom job's programs, each when its time has come. Pure.
//
// An era lasts until the next restore or the next master. A question from an earlier one is
// refused, which is how a program learns that the variables may have gone back, and that nobody
// waits for it.
class ProgramService {
 public:
  // `job` must outlive this.
  explicit ProgramService(const JobState& job);

  void OnQuestion(pb::Question question);
  void OnGone(MemberId member);
  void OnSupervision(const pb::Supervision& supervision);

  // `journal` is as far as the partitions are, or will be once they are restored.
  void BeginEra(Serial era, Journal journal);
  Serial era() const { return era_; }

  // Returns the answers that have become due. Call it after each change.
  Answers TakeAnswers();

  Journal& journal() { return journal_; }
  const Journal& journal() const { return journal_; }

  // The programs' requests for a checkpoint, which are numbered in the order of their arrival.
  struct SaveRequests {
    int64_t last = 0;
    std::vector<std::string> names;  // The checkpoint is to be kept under these.
  };
  bool wants_checkpoint() const { return !saves_.empty(); }
  SaveRequests save_requests() const;
  void OnSaved(const SaveRequests& requests);

  // The named checkpoint that a program wants the job to return to, or null. OnRestored() says
  // whether it has become the job's newest.
  const pb::Checkpoint* wanted_restore() const;
  void OnRestored(const absl::Status& outcome);

 private:
  // Says whether the answer is complete, and is called until it is.
  using Ready = std::function<absl::StatusOr<bool>(pb::Answer&)>;

  struct Caller {
    pb::Question question;
    pb::Answer answer;
    Ready ready;
    // A complete answer waits until every partition has followed the journal to this entry.
    std::optional<int64_t> due_at;
    bool answered = false;
  };

  void Open(Caller& caller);
  absl::StatusOr<Ready> Begin(Caller& caller);
  absl::StatusOr<Ready> Greet(Caller& caller);
  absl::StatusOr<Ready> BeginOnVariables(Caller& caller);
  absl::StatusOr<Ready> BeginWait(Caller& caller);
  absl::StatusOr<Ready> JoinCollective(int worker, std::string collective, pb::Summands summands);
  absl::StatusOr<Ready> Restore(const std::string& name);
  absl::StatusOr<Ready> FindServers(const std::string& group);
  Ready AwaitCheckpoint(std::optional<std::string> name);
  void Poll(Caller& caller);
  static void Refuse(const absl::Status& error, Caller& caller);

  const JobState& job_;
  Serial era_ = 0;  // 0 between eras.
  Journal journal_;
  Rendezvous rendezvous_;
  std::map<uint64_t, Caller> callers_;

  std::map<int64_t, std::optional<std::string>> saves_;  // The name that each request gives.
  int64_t last_request_ = 0;
  std::optional<std::string> restore_;
};

}  // namespace shoal

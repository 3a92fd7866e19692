#pragma once

#include <memory>
#include <optional>
#include <set>

#include "master/workload/blueprint_maker.h"
#include "master/workload/stream/intake.h"
#include "master/workload/stream/publisher.h"
#include "master/workload/stream/survey.h"
#include "master/workload/stream/training.h"
#include "master/workload/workload.h"

namespace shoal {

// The workload of a job that trains on records as they come. One commit record both moves the
// source's position past a portion and cuts that portion into splits, and no split is dealt before.
// So each record is in exactly one split, and the ledgers see to the rest. A portion is forgotten
// once a checkpoint has all of it.
class Stream final : public Workload {
 public:
  Stream(JobState& job, Committer& committer, StartingState start);
  ~Stream() override;

  std::optional<Placement::Policy> Advance(absl::Time now) override;
  void Persist(absl::Time now) override;
  Stage* stage() const override;
  std::optional<Poll> TakePoll(absl::Time now) override;
  void OnPolled(absl::StatusOr<Polled>&& polled, absl::Time now) override;

  SaveNeeds save_needs() const override;
  void OnSaveBegun(SaveAttempt& /*save*/) override {}
  void OnSaveCollected(pb::CommitRecord& next) override;
  void OnSaveCommitted() override { publisher_.value().OnSaveCommitted(now_); }
  void OnPartitionsRecovered(bool rolled_back) override;
  void OnFallBack() override;
  void RollBack(const pb::Rollback& request, const OnRolledBack& done) override;

  const char* Activity() const override;
  void DescribeProgress(pb::JobStatus& status) const override;
  std::string Notice() const override;
  std::optional<bool> IsBehind() const override;

 private:
  class Tasks;
  struct Lag {
    int64_t records = 0;
    absl::Duration time;
  };

  const pb::StreamState& stream() const { return job_.committed.stream(); }
  // In the committed portions.
  int64_t UntrainedRecords() const;
  Lag MeasureLag() const;
  int CountRoom() const;

  void Prepare(absl::Time now);
  void CommitPortions();
  void WarnOf(const pb::Ingested& ingested, absl::Time now);
  void CommitRollback();
  void Conclude(absl::Time now);
  void FailLater(const absl::Status& error);

  JobState& job_;
  Committer& committer_;
  absl::Time now_;  // Of the present pass.
  Intake intake_;
  StreamSurvey survey_;
  BlueprintMaker blueprint_;
  // These two are present once the job needs its ps.
  std::unique_ptr<StreamTraining> training_;
  std::optional<Publisher> publisher_;
  const std::unique_ptr<Tasks> tasks_;

  absl::Time next_commit_ = absl::InfinitePast();
  // It takes in no more, and ends like this once it has trained and saved what came before.
  std::optional<Ending> failure_;
  std::optional<std::pair<pb::Rollback, OnRolledBack>> rollback_;
  absl::Time warned_until_ = absl::InfinitePast();
  std::set<std::string> absent_columns_;  // That it has warned of.
};

}  // namespace shoal

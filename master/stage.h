#pragma once

#include <memory>
#include <vector>

#include "lib/data/statistics/scales.h"
#include "lib/data/sources/task_plan.h"
#include "lib/model/metrics.h"
#include "lib/store/ledger.h"
#include "master/dealer.h"
#include "master/lane_dealer.h"
#include "master/membership.h"
#include "master/task_queue.h"
#include "proto/checkpoint.pb.h"

// A job goes through stages: indexing, declaring if its model is custom, and then for each
// milestone training and evaluation. A stage says what its tasks are and gathers their results.
// Pure.
namespace shoal {

class Stage {
 public:
  virtual ~Stage() = default;

  virtual Dealer& dealer() = 0;
  virtual void OnReport(const Member& worker, absl::Time now) = 0;
};

class IndexingStage final : public Stage {
 public:
  IndexingStage(const pb::Manifest& manifest, SerialSource& serials);

  Dealer& dealer() override { return queue_; }
  void OnReport(const Member& worker, absl::Time now) override;

  bool finished() const { return queue_.all_done(); }
  pb::DataIndex TakeIndex();

 private:
  pb::DataIndex index_;
  TaskQueue queue_;
  // What files say of scales is large, so it is merged as soon as all earlier files are indexed.
  ScaleFinder scales_;
  std::vector<bool> is_indexed_;
  int merged_ = 0;
};

// Only a worker knows the layout of a custom model.
class DeclaringStage final : public Stage {
 public:
  DeclaringStage(const pb::Statistics& statistics, SerialSource& serials);

  Dealer& dealer() override { return queue_; }
  void OnReport(const Member& worker, absl::Time now) override;

  const std::optional<pb::ModelLayout>& layout() const { return layout_; }

 private:
  TaskQueue queue_;
  std::optional<pb::ModelLayout> layout_;
};

// What workers say they have trained is only a hint. The ledgers decide.
class TrainingStage final : public Stage {
 public:
  // Trains up to the version `until`, which in async mode stands for the first so many batches,
  // task by task. `plan` must outlive this. A hint that no ledger bears out is forgotten after
  // `doubt_after`.
  TrainingStage(const TaskPlan& plan, int64_t until, SerialSource& serials,
                absl::Duration doubt_after);

  Dealer& dealer() override { return *dealer_; }
  void OnReport(const Member& worker, absl::Time now) override;

  // What all partitions have absorbed, and in sync mode the step to compute. Call it before
  // dealing.
  void OnProgress(const Ledger& common, int64_t committed_version);

  // In async mode: has at most so many tasks trained at once, and returns how many can be.
  int64_t LimitTasksAtOnce(int64_t most);

 private:
  pb::Assignment Assign(int64_t task, Serial id) const;
  // In async mode: how many of a task's batches come before `until_`.
  int BatchesDue(int64_t task) const;

  const TaskPlan& plan_;
  const EpochShape shape_;
  const int64_t until_;
  const int epoch_;
  const int64_t first_split_;  // That of the epoch's task 0.
  int64_t tasks_ = 0;  // In async mode: those that have any batches due.
  const absl::Duration doubt_after_;
  Ledger common_;
  int64_t version_ = 0;
  std::unique_ptr<Dealer> dealer_;
  TaskQueue* queue_ = nullptr;   // In async mode.
  LaneDealer* lanes_ = nullptr;  // In sync mode.
};

// Each task counts once, and sums are added in task order, so who did which makes no difference.
class EvaluationStage final : public Stage {
 public:
  EvaluationStage(const TaskPlan& plan, const Objective& objective, int64_t version,
                  SerialSource& serials);

  Dealer& dealer() override { return queue_; }
  void OnReport(const Member& worker, absl::Time now) override;

  bool finished() const { return queue_.all_done(); }
  const Tally& tally() const { return tally_; }

 private:
  TaskQueue queue_;
  Tally tally_;
  int64_t merged_ = 0;
  std::map<int64_t, pb::Tally> early_;
};

// What a grant reads, for messages.
std::string DescribeWork(const pb::Assignment& assignment);

}  // namespace shoal

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/evaluation/running_scores.h"
#include "lib/io/file_system.h"
#include "lib/model/kernels/kernels.h"
#include "worker/assignment_queue.h"
#include "worker/crowding.h"
#include "worker/exchange.h"
#include "worker/regularizer.h"

namespace shoal {

// Takes a group of batches through pull, compute and push, or through pull and score, and decides
// what to do about every answer. The caller carries the messages and does the waiting:
//
//   Begin(group), then until kDone: send Calls(routes), and once all have replies, OnReplies().
//
// Calls that got no reply are simply made again. In async mode a push takes the pull of the task's
// next group along, so that a group costs one call to each ps.
class BatchRunner {
 public:
  enum class Step { kGoOn, kTryAgainLater, kDone };

  BatchRunner(uint64_t job_id, std::shared_ptr<const pb::Setup> setup, const Kernels& kernels,
              std::unique_ptr<Model> model, std::shared_ptr<const Catalog> catalog);

  // How many batches a group should have at most, going by the largest so far.
  size_t MostBatches() const;

  // For a caller that may pause between groups, and so let what was pulled grow stale.
  void NeverPullAhead() { pulls_ahead_ = false; }

  // Reads a task's records, unless an earlier group has. Computes, if the group was pulled ahead.
  // `lag` is that of the orders.
  absl::Status Begin(TaskFetcher& fetcher, WorkGroup group, int lag);

  std::span<PsCall> Calls(const pb::Routes& routes);

  // An error fails the job. OUT_OF_RANGE means that training has diverged.
  absl::StatusOr<Step> OnReplies();

  // Until then, giving the group up wastes nothing.
  bool has_gradient() const { return has_gradient_; }

  // By item, after kDone. Before, they say to do the same batches again.
  std::vector<WorkOutcome> TakeOutcomes();

 private:
  // A group's batches, as far as their keys. Their buffers are kept.
  struct Inputs {
    struct OfItem {
      Records records;
      int skipped = 0;
      std::vector<KeySet> keys;
    };

    WorkGroup group;
    std::vector<OfItem> items;
  };

  const pb::Assignment& assignment() const { return present_.group.front().assignment(); }
  absl::Status Read(TaskFetcher& fetcher, AssignmentState& state);
  void Prepare(WorkGroup group, Inputs& inputs);
  void AddPulls(const Inputs& inputs);
  absl::StatusOr<Step> OnRefusal(const pb::PsReply& refusal);
  absl::Status OnPushed();
  absl::Status TakeWeights(int item);
  absl::Status Differentiate();
  absl::Status DescribeForStream(const WorkItem& item, const Batch& batch, BatchGradient& gradient);
  absl::Status Evaluate();
  absl::StatusOr<pb::EvaluationResult> FinishEvaluation(const AssignmentState& state) const;
  void GoOnWith(int item, int next);
  absl::Status Diverged(const std::string& where) const;

  const std::shared_ptr<const pb::Setup> setup_;
  const pb::JobSpec& spec_;
  const std::shared_ptr<const Catalog> catalog_;  // Null unless the task is retrieval.
  TaskReader reader_;
  const Kernels& kernels_;
  const std::unique_ptr<Model> model_;
  const Objective objective_;
  const RunningScores running_scores_{objective_};
  const float gradient_scale_;
  const size_t tables_;
  const std::optional<int> fixed_lag_;
  const bool pushes_uses_;  // The ps need them to admit ids.
  const Regularizer regularizer_;
  const CrowdingMeter crowding_;
  Exchange exchange_;

  FileSystem* files_ = nullptr;  // Those of the last Begin().
  Inputs present_;
  Inputs ahead_;
  int lag_ = 0;
  bool pulls_ahead_ = true;
  bool has_pulled_ahead_ = false;
  size_t most_values_ = 0;  // In one batch's weights.
  Parameters weights_;
  RowUses uses_{weights_};
  // These three are by item.
  std::vector<BatchGradient> gradients_;
  std::vector<double> losses_;
  std::vector<WorkOutcome> outcomes_;
  bool has_gradient_ = false;
};

// An error of a user's model or hook, whatever its code.
absl::Status ModelError(const absl::Status& error);

// The failure to report for an error of Begin(), OnReplies() or indexing.
pb::Failure FailureFrom(const absl::Status& error);
// Whether such an error came from reading or writing, and not from the model or from Shoal itself.
bool IsOfFiles(const absl::Status& error);

}  // namespace shoal

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "worker/exchange.h"
#include "lib/io/file_system.h"
#include "lib/model/kernels/kernels.h"
#include "worker/crowding.h"
#include "worker/restraint.h"
#include "worker/task_book.h"

namespace shoal {

// Takes a round of batches through pull, compute and push, or through pull and score, and decides
// what to do about every answer. The caller carries the messages and does the waiting:
//
//   Begin(round), then until kDone: send Calls(routes), and once all have replies, OnReplies().
//
// Calls that got no reply are simply made again. In async mode a push takes the pull of the task's
// next round along, so that a round costs one call to each ps.
class BatchRunner {
 public:
  enum class Step { kGoOn, kTryAgainLater, kDone };

  BatchRunner(uint64_t job_id, const pb::Setup& setup, const Kernels& kernels,
              std::unique_ptr<Model> model);

  // How many batches a round should have at most, going by the largest so far.
  size_t Room() const;

  // For a caller that may pause between rounds, and so let what was pulled grow stale.
  void NeverPullAhead() { pulls_ahead_ = false; }

  // Reads the records of a task whose first turn this is. Computes, if the round was pulled ahead.
  // `lag` is that of the orders.
  absl::Status Begin(FileSystem& files, Round round, int lag);

  std::span<PsCall> Calls(const pb::Routes& routes);

  // An error fails the job. OUT_OF_RANGE means that training has diverged.
  absl::StatusOr<Step> OnReplies();

  // Until then, giving the round up wastes nothing.
  bool has_gradient() const { return has_gradient_; }

  // By turn, after kDone. Before, they say to do the same batches again.
  std::vector<TurnOutcome> TakeOutcomes();

 private:
  // A round's batches, as far as their keys. Their buffers are kept.
  struct Inputs {
    struct OfTurn {
      Records records;
      int skipped = 0;
      std::vector<KeySet> keys;
    };

    Round round;
    std::vector<OfTurn> turns;
  };

  const pb::Assignment& assignment() const { return present_.round.front().piece->assignment; }
  void Prepare(Round round, Inputs& inputs);
  void AddPulls(const Inputs& inputs);
  absl::StatusOr<Step> OnRefusal(const pb::PsReply& refusal);
  absl::Status OnPushed();
  absl::Status TakeWeights(int turn);
  absl::Status Differentiate();
  absl::Status Evaluate();
  void GoOnWith(int turn, int next);
  absl::Status Diverged(const std::string& where) const;

  const pb::JobSpec spec_;
  TaskReader reader_;
  const Kernels& kernels_;
  const std::unique_ptr<Model> model_;
  const Objective objective_;
  const float gradient_scale_;
  const bool weighs_metrics_;
  const size_t tables_;
  const std::optional<int> fixed_lag_;
  Restraint restraint_;
  CrowdingMeter crowding_;
  Exchange exchange_;

  Inputs present_;
  Inputs ahead_;
  int lag_ = 0;
  bool pulls_ahead_ = true;
  bool has_pulled_ahead_ = false;
  size_t most_values_ = 0;  // In one batch's weights.
  Parameters weights_;
  // These three are by turn.
  std::vector<BatchGradient> gradients_;
  std::vector<double> losses_;
  std::vector<TurnOutcome> outcomes_;
  bool has_gradient_ = false;
};

// An error of a user's model or hook, whatever its code.
absl::Status ModelError(const absl::Status& error);

// The failure to report for an error of Begin(), OnReplies() or indexing.
pb::Failure FailureFrom(const absl::Status& error);

}  // namespace shoal

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/client/exchange.h"
#include "lib/io/file_system.h"
#include "lib/model/kernels/kernels.h"
#include "lib/train/restraint.h"
#include "lib/train/task_book.h"

namespace shoal {

// Takes one batch through pull, compute and push, or through pull and score, and decides what to
// do about every answer. The caller carries the messages and does the waiting:
//
//   Begin(turn), then until kDone: send Calls(routes), and once all have replies, OnReplies().
//
// Calls that got no reply are simply made again.
class BatchRunner {
 public:
  enum class Step { kGoOn, kTryAgainLater, kDone };

  BatchRunner(uint64_t job_id, const pb::Setup& setup, const Kernels& kernels,
              std::unique_ptr<Model> model);

  // Reads the task's records, if this is its first turn.
  absl::Status Begin(FileSystem& files, Turn turn);

  std::span<PsCall> Calls(const pb::Routes& routes);

  // An error fails the job. OUT_OF_RANGE means that training has diverged.
  absl::StatusOr<Step> OnReplies();

  // Until then, giving the turn up wastes nothing.
  bool has_gradient() const { return has_gradient_; }

  // After kDone. Before, it says to do the same batch again.
  TurnOutcome TakeOutcome();

 private:
  const pb::Assignment& assignment() const { return turn_.piece->assignment; }
  absl::StatusOr<Step> OnRefusal(const pb::PsReply& refusal);
  absl::StatusOr<Step> Differentiate();
  absl::StatusOr<Step> Evaluate();
  Step GoOnWith(int next);
  absl::Status Diverged(const std::string& where) const;

  const pb::JobSpec spec_;
  TaskReader reader_;
  const Kernels& kernels_;
  const std::unique_ptr<Model> model_;
  const Objective objective_;
  const float gradient_scale_;
  Restraint restraint_;
  Exchange exchange_;

  Turn turn_;
  Records records_;
  Batch batch_;  // Of `records_`.
  int skipped_ = 0;
  std::vector<KeySet> keys_;
  Parameters weights_;
  Parameters gradient_;
  bool has_gradient_ = false;
  double loss_ = 0;
  TurnOutcome outcome_;
};

// An error of a user's model or hook, whatever its code.
absl::Status ModelError(const absl::Status& error);

// The failure to report for an error of Begin(), OnReplies() or indexing.
pb::Failure FailureFrom(const absl::Status& error);

}  // namespace shoal

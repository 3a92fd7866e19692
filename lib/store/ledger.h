#pragma once

#include <cstdint>
#include <vector>

#include "lib/spec/epoch_shape.h"
#include "proto/model.pb.h"

namespace shoal {

// Which batches a partition has absorbed. A task's batches come in order, so one number says how
// far it has got, and a ledger is only as large as the tasks that are open at once.
class Ledger {
 public:
  explicit Ledger(const EpochShape& shape, const pb::Ledger& stored = {});
  pb::Ledger ToProto() const;

  // Also the number of epochs that are full.
  int epoch() const { return epoch_; }

  // These three count over all epochs.
  int64_t batches() const;
  int64_t trained() const { return trained_; }
  int64_t skipped() const { return skipped_; }

  // The index that is needed next from a task: all its batches for an earlier epoch's, and none
  // for a later one's.
  int NextIn(int epoch, int64_t task) const;

  bool Has(const BatchId& batch) const { return batch.index < NextIn(batch.epoch, batch.task); }
  bool IsNext(const BatchId& batch) const {
    return batch.epoch == epoch_ && batch.index == NextIn(batch.epoch, batch.task);
  }

  // Only a batch that is next.
  void Record(const BatchId& batch, int trained, int skipped);

  // Keeps only what `other` has too.
  void Intersect(const Ledger& other);

  // Of this epoch. No task at or after `untouched_from` has begun.
  int64_t finished_below() const { return finished_below_; }
  int64_t untouched_from() const {
    return begun_.empty() ? finished_below_ : begun_.back().task + 1;
  }

 private:
  struct Begun {
    int64_t task;
    int next;
  };

  void Compact();

  EpochShape shape_;
  int epoch_;
  int64_t finished_below_;
  std::vector<Begun> begun_;  // From `finished_below_` on, by task.
  int64_t trained_;
  int64_t skipped_;
};

}  // namespace shoal

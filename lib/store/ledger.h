#pragma once

#include <cstdint>
#include <limits>
#include <vector>

#include "lib/spec/batch_id.h"
#include "proto/model.pb.h"

namespace shoal {

// Which batches a partition has absorbed: a watermark below which every split is finished, and how
// far each later split has got. A split's batches come in order, so that takes one number, and a
// ledger is only as large as the splits that are open at once, however long the job runs.
class Ledger {
 public:
  // What NextIn() gives for a split that needs nothing more.
  static constexpr int kFinished = std::numeric_limits<int>::max();

  explicit Ledger(const pb::Ledger& stored = {});
  pb::Ledger ToProto() const;

  // These count over the whole job.
  int64_t batches() const;
  int64_t finished_splits() const;
  int64_t trained() const { return trained_; }
  int64_t skipped() const { return skipped_; }

  // The index of the batch that is needed next from a split.
  int NextIn(int64_t split) const;

  // The batch must be the next of its split.
  void Record(const BatchId& batch, bool ends_split, int trained, int skipped);

  // Keeps only what `other` has too.
  void Intersect(const Ledger& other);

  int64_t finished_below() const { return finished_below_; }
  // No split from this one on has begun.
  int64_t untouched_from() const {
    return begun_.empty() ? finished_below_ : begun_.back().split + 1;
  }

 private:
  struct Begun {
    int64_t split;
    int batches;
    bool is_finished;
  };

  int64_t finished_below_;
  int64_t batches_below_;     // In the splits below the watermark.
  std::vector<Begun> begun_;  // From the watermark on, in order.
  int64_t trained_;
  int64_t skipped_;
};

}  // namespace shoal

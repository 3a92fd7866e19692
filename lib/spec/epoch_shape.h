#pragma once

#include <cstdint>
#include <optional>

#include "lib/spec/batch_id.h"
#include "proto/model.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// How every epoch of a job is cut into splits and batches, and in sync mode into steps. Each epoch
// has a split for each of its tasks, and their numbers run on from one epoch to the next.
//
// An epoch's splits differ by at most one batch, the longer ones first. Lane l works through its
// splits l, l + lanes, and so on, one batch a step, so only an epoch's last step can lack some
// lanes.
class EpochShape {
 public:
  // The cut for `records` training records, of which there is at least one. `values_each` is
  // what a record holds, or nothing if lists make that unknown.
  static EpochShape For(int64_t records, const pb::TrainingSpec& training,
                        std::optional<int64_t> values_each = std::nullopt);

  // `lanes` is 0 in async mode. All three are 0 for a job without data.
  EpochShape(int64_t batches, int64_t tasks, int lanes);
  explicit EpochShape(const pb::EpochShape& shape)
      : EpochShape(shape.batches(), shape.tasks(), shape.lanes()) {}
  pb::EpochShape ToProto() const;

  int64_t batches() const { return batches_; }
  int64_t tasks() const { return tasks_; }
  int lanes() const { return lanes_; }
  bool sync() const { return lanes_ > 0; }

  int64_t FirstSplitOf(int epoch) const { return epoch * tasks_; }
  int BatchesIn(int64_t split) const;
  int64_t BatchesBefore(int64_t split) const;
  bool Contains(const BatchId& batch) const;
  bool EndsSplit(const BatchId& batch) const { return batch.index + 1 == BatchesIn(batch.split); }

  // Brings a ledger of format version 1 or 2 into today's form, and leaves any other as it is.
  void Upgrade(pb::Ledger& ledger) const;

  // The model's version once `epochs` epochs are trained.
  int64_t VersionAfter(int epochs) const;

  // Sync mode only. A batch is computed from the version at which its step begins.
  int LaneOf(int64_t split) const { return static_cast<int>(split % tasks_ % lanes_); }
  int LanesAt(int64_t version) const;
  std::optional<BatchId> BatchAt(int64_t version, int lane) const;

 private:
  int64_t batches_;
  int64_t tasks_;
  int lanes_;
};

constexpr int64_t DivideUp(int64_t a, int64_t b) { return (a + b - 1) / b; }

}  // namespace shoal

#pragma once

#include <span>
#include <vector>

#include "proto/ps.pb.h"
#include "ps/held_partition.h"

// A checked push or pull, served one partition at a time in the order of its slice.
namespace shoal {

// How many keys it has in all tables, and how many weights or gradients go with those.
size_t CountKeys(const pb::Slice& slice);
size_t ValuesIn(const pb::Slice& slice, bool with_dense, const StoreConfig& config);
size_t ValuesPulledBy(const pb::PsRequest& request, const StoreConfig& config);

// Where a push or a pull has got to among the partitions of its slice.
class SliceCursor {
 public:
  static constexpr int kDone = INT32_MAX;

  explicit SliceCursor(const pb::Slice& slice);

  // The partition that is to be served next, or kDone.
  int partition() const {
    return position_ < slice_.partitions_size() ? static_cast<int>(slice_.partitions(position_))
                                                : kDone;
  }
  Serial ownership() const { return slice_.ownerships(position_); }

 protected:
  std::span<const Key> TakeKeys(int table);

  const pb::Slice& slice_;
  int position_ = 0;

 private:
  std::vector<std::span<const Key>> keys_;  // By table: those yet to come.
};

class PushCursor : public SliceCursor {
 public:
  // `rows` are what the batch's pull has found, or none.
  PushCursor(const StoreConfig& config, const pb::Push& push, const pb::Slice& slice,
             std::span<const Table::Row> rows, std::span<const float> gradients,
             pb::Pushed& pushed);

  void Serve(HeldPartition& held, int64_t max_staleness);

 private:
  const StoreConfig& config_;
  const pb::Push& push_;
  pb::Pushed& pushed_;
  Gradient share_;  // For the present partition.
  // These three are for those that are yet to come.
  std::span<const Table::Row> rows_;
  std::span<const float> gradients_;
  std::span<const uint32_t> uses_;
};

class PullCursor : public SliceCursor {
 public:
  // It fills the last three.
  PullCursor(const StoreConfig& config, const pb::Pull& pull, std::vector<Table::Row>& rows,
             std::span<float> weights, pb::Pulled& pulled);

  const pb::Pull& pull() const { return pull_; }
  void Serve(const Partition& partition);

 private:
  const StoreConfig& config_;
  const pb::Pull& pull_;
  pb::Pulled& pulled_;
  // These two are for the partitions that are yet to come.
  std::span<Table::Row> rows_;
  std::span<float> weights_;
};

}  // namespace shoal

#pragma once

#include <span>
#include <vector>

#include "lib/store/partition.h"
#include "proto/ps.pb.h"

// A checked push or pull, served one partition at a time in the order of its slice.
namespace shoal {

class SliceWalk {
 public:
  static constexpr int kDone = INT32_MAX;

  explicit SliceWalk(const pb::Slice& slice);

  // Whose turn it is.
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

class PushWalk : public SliceWalk {
 public:
  PushWalk(const StoreConfig& config, const pb::Push& push, pb::Pushed& pushed);

  // Returns whether that completed a step or an epoch.
  bool Serve(Partition& partition, int64_t max_staleness);

 private:
  const StoreConfig& config_;
  const pb::Push& push_;
  pb::Pushed& pushed_;
  Gradient rest_;
  Gradient share_;
};

class PullWalk : public SliceWalk {
 public:
  PullWalk(const StoreConfig& config, const pb::Pull& pull, pb::Pulled& pulled);

  const pb::Pull& pull() const { return pull_; }
  void Serve(const Partition& partition);

 private:
  const StoreConfig& config_;
  const pb::Pull& pull_;
  pb::Pulled& pulled_;
};

}  // namespace shoal

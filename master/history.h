#pragma once

#include "absl/time/time.h"
#include "proto/status.pb.h"

namespace shoal {

// A job's loss, speed and size over time, in a bounded number of points. When they are used up,
// every other one is dropped and later ones come half as often. Pure.
class History {
 public:
  static constexpr int kMostPoints = 512;

  explicit History(pb::History earlier);

  bool IsDue(absl::Time now) const { return now >= last_ + spacing_; }
  void Add(const pb::JobStatus& status, absl::Time now);

  const pb::History& points() const { return history_; }

 private:
  void Thin();

  pb::History history_;
  absl::Duration spacing_;
  absl::Time last_ = absl::InfinitePast();  // Of the last point that this master added.
};

}  // namespace shoal

#pragma once

#include <map>
#include <optional>
#include <span>
#include <tuple>

#include "absl/time/time.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// Decides which of an output's checkpoints to load next. Pure: no clock, I/O or lock.
class Follower {
 public:
  // The first of `newest_first` that is newer than the one served and is due for a try, if any.
  const pb::CommitRecord* Choose(std::span<const pb::CommitRecord> newest_first,
                                 absl::Time now) const;

  void OnServed(const pb::CommitRecord& commit_record);

  // It is tried again ever less often, since its files may still be on their way.
  void OnFailed(const pb::CommitRecord& commit_record, absl::Time now);

 private:
  // The number alone comes again after a job has fallen back, or another has taken its place.
  using CheckpointId = std::tuple<uint64_t, int64_t, uint64_t>;
  static CheckpointId IdOf(const pb::CommitRecord& commit_record);

  struct Failure {
    absl::Time when;
    int count = 0;
  };

  std::optional<CheckpointId> served_;
  std::map<CheckpointId, Failure> failures_;
};

}  // namespace shoal

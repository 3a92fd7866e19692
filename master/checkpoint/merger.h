#pragma once

#include <map>
#include <optional>

#include "master/membership/membership.h"
#include "master/placement/placement.h"

namespace shoal {

// A job that saves every second cannot stop to write a base, so it only ever writes increments.
// This has the ps merge those in the background: a few small ones into a larger one, and all into a
// new base once they are as large as the old. Each row is so rewritten a logarithmic number of
// times. One ps merges the files of ids meanwhile. Pure.
class Merger {
 public:
  // Begins a merge if one is due. `placement` must be settled.
  void Consider(const pb::CommitRecord& commit_record, const Placement& placement,
                SerialSource& serials, absl::Time now);

  // Takes in the results. Returns the error of a merge that has failed, which is DATA_LOSS if the
  // committed checkpoint has a damaged file.
  absl::Status Observe(const Members& ps, const pb::Checkpoint& committed, absl::Time now);

  // Puts the files of a finished merge into a commit record that has a new checkpoint.
  void AddTo(pb::CommitRecord& next, SerialSource& serials);

  Serial attempt() const { return attempt_; }  // 0 if there is none.
  void FillOrders(const Member& ps, pb::PsOrders& orders) const;

 private:
  struct Share {
    pb::PsOrders::Merge orders;
    std::optional<pb::PsReport::Merge> result;
  };

  void Forget();

  Serial attempt_ = 0;
  int64_t era_ = 0;  // Of the checkpoint that it began with.
  std::map<MemberId, Share> shares_;
  absl::Time not_before_ = absl::InfinitePast();
};

}  // namespace shoal

#pragma once

#include <deque>
#include <future>
#include <memory>

#include "lib/base/mutex.h"
#include "serve/web/live_partition.h"
#include "serve/web/served_weights.h"

namespace shoal {

// A server's weights, which follow a job's checkpoints in place. A request sees one checkpoint from
// its start to its end, and never waits for an update:
//
// 1. All that has changed is staged beside the rows, where no request looks.
// 2. New requests look at what is staged first. From that moment on they see the new checkpoint.
// 3. Once the older requests have ended, it is folded into the rows.
// 4. New requests look at the rows alone, and once the older ones have ended it is dropped.
class LiveWeights {
 public:
  // One checkpoint. An update waits for those who hold an earlier one, so hold it briefly.
  class Version final : public ServedWeights {
   public:
    Version(const LiveWeights& owner, std::shared_ptr<const Facts> facts, LivePartition::Seen seen,
            std::promise<void> released)
        : owner_(owner), facts_(std::move(facts)), seen_(seen), released_(std::move(released)) {}
    ~Version() override { released_.set_value(); }

    const Facts& facts() const override { return *facts_; }
    void Read(int table, const KeySet& keys, std::vector<float>& rows) const override;
    bool HasRow(Key key) const override;

   private:
    const LiveWeights& owner_;
    const std::shared_ptr<const Facts> facts_;
    const LivePartition::Seen seen_;
    std::promise<void> released_;
  };

  // `config` must outlive it.
  explicit LiveWeights(const StoreConfig& config);

  // For one thread at a time. After an error the last checkpoint is still served, and the next call
  // goes on from the partitions that this one has read.
  absl::Status Update(const Output& output, const pb::CommitRecord& commit_record);

  // From any thread. Null until the first update has succeeded.
  std::shared_ptr<const Version> Current() const;

 private:
  // Returns once nobody holds the version before.
  void Show(const std::shared_ptr<const Version::Facts>& facts, LivePartition::Seen seen);

  const StoreConfig& config_;
  std::deque<LivePartition> partitions_;
  uint64_t updates_ = 0;
  std::future<void> released_;  // By the current version.
  mutable Mutex mutex_;
  std::shared_ptr<const Version> current_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace shoal

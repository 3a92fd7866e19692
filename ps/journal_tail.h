#pragma once

#include <map>

#include "lib/base/ids.h"
#include "lib/base/mutex.h"
#include "proto/control.pb.h"

namespace shoal {

// The newest entries of a program's journal that a ps has heard of. When a master dies, some
// partitions may have followed an entry that others lack, and the next master finds it here.
// Thread-safe.
class JournalTail {
 public:
  void OnOrders(const pb::PsOrders& orders) {
    const MutexLock lock(mutex_);
    if (std::exchange(era_, orders.era()) != orders.era()) entries_.clear();
    for (const pb::JournalEntry& entry : orders.journal())
      entries_.try_emplace(entry.sequence(), entry);
    entries_.erase(entries_.begin(), entries_.upper_bound(orders.followed()));
  }

  // A follower may get an entry from its feed first.
  void Add(const pb::JournalEntry& entry) {
    const MutexLock lock(mutex_);
    entries_.try_emplace(entry.sequence(), entry);
  }

  void Describe(pb::PsReport& report) const {
    const MutexLock lock(mutex_);
    if (era_ == 0) return;
    report.mutable_journal()->set_era(era_);
    for (const auto& [sequence, entry] : entries_) *report.mutable_journal()->add_entries() = entry;
  }

 private:
  mutable Mutex mutex_;
  Serial era_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<int64_t, pb::JournalEntry> entries_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace shoal

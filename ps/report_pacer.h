#pragma once

#include <algorithm>
#include <atomic>
#include <optional>

#include "absl/time/time.h"
#include "proto/control.pb.h"
#include "proto/ps.pb.h"

namespace shoal {

// Decides how soon a ps reports progress, for which the heartbeats alone would be too slow. An
// event returns the delay within which a report is due, or nothing if it calls for none.
// Thread-safe.
class ReportPacer {
 public:
  // No push follows an epoch's last step, and the master waits to hear that it was applied. So a
  // newly committed step counts as progress too.
  std::optional<absl::Duration> OnOrders(const pb::PsOrders& orders, int all_partitions) {
    const auto owned =
        std::ranges::count(orders.partitions(), false, &pb::PsOrders::Partition::has_follow);
    slowdown_ = std::min(kMostSlowdown, all_partitions / std::max(1, static_cast<int>(owned)));
    const int64_t committed = orders.committed_version();
    return DelayIf(committed_version_.exchange(committed) != committed);
  }

  std::optional<absl::Duration> OnServed(const pb::PsRequest& request) {
    return DelayIf(!request.pushes().empty() && !pushed_since_report_.exchange(true));
  }

  void OnReport() { pushed_since_report_ = false; }

 private:
  // A ps that holds the whole model reports this often. One that holds a part reports less often,
  // so that more ps do not mean more reports for the master to read.
  static constexpr absl::Duration kShortestDelay = absl::Milliseconds(20);
  static constexpr int kMostSlowdown = 10;

  std::optional<absl::Duration> DelayIf(bool has_progress) const {
    if (!has_progress) return std::nullopt;
    return kShortestDelay * slowdown_.load();
  }

  std::atomic<int> slowdown_ = 1;
  std::atomic<bool> pushed_since_report_ = false;
  std::atomic<int64_t> committed_version_ = 0;  // As the last orders gave it.
};

}  // namespace shoal

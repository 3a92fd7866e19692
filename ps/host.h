#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "lib/base/mutex.h"
#include "lib/net/attachment.h"
#include "lib/store/partition.h"
#include "proto/control.pb.h"
#include "proto/ps.pb.h"
#include "ps/pull_memory.h"

namespace shoal {

// Slow work that a Host leaves to its caller: restoring one partition, or fetching it from another
// ps. It is valid for one ownership only.
struct Transfer {
  int partition;
  Serial ownership;
  std::variant<pb::Snapshot, pb::PsOrders::Partition::Fetch> source;
};

// A file that a Host leaves to its caller to write, with a snapshot of each of these partitions.
struct SnapshotFile {
  Serial attempt;
  std::string name;
  std::vector<int> partitions;
};

// The partitions that one ps holds, and every decision about them. It has no thread, socket, disk
// or clock. Thread-safe, with a lock for each partition.
//
// Every call names an ownership, and is refused if the partition is held under any other.
class Host {
 public:
  struct Work {
    std::vector<Transfer> transfers;
    std::vector<SnapshotFile> files;
    std::optional<pb::PsOrders::Merge> merge;
  };

  // A request as it has arrived on a stream.
  struct Call {
    const pb::PsRequest& request;
    std::span<const float> gradients;
    PullMemory& memory;  // The stream's own.
    absl::FunctionRef<Attachment(size_t size)> new_attachment;
  };

  Host(uint64_t job_id, std::shared_ptr<const StoreConfig> config);

  uint64_t job_id() const { return job_id_; }
  const std::shared_ptr<const StoreConfig>& config() const { return config_; }

  // The master's side. Repeating orders is harmless. After StopServing(), workers are refused
  // until the next orders.
  Work Obey(const pb::PsOrders& orders);
  void StopServing() { serving_ = false; }
  void Describe(pb::PsReport& report) const;

  // Whether something has happened, since this was last asked, that the master is waiting for.
  bool TakeNews() { return news_.exchange(false); }

  // The workers' side. False if the request wants a version that is still to come: nothing has
  // changed then, and it is to be served again after the next orders.
  bool Serve(const Call& call, pb::PsReply& reply, Attachment& weights);

  // The side of the ps that a partition moves to. The first call freezes the partition.
  void HandOver(const pb::HandOverRequest& request, pb::HandOverReply& reply);

  // The side of slow work. What later orders have made pointless is CANCELLED or ignored.
  bool Wants(const Transfer& transfer) const;
  void Install(const Transfer& transfer, absl::StatusOr<Partition> loaded);
  absl::StatusOr<bool> NextToSave(int partition, Serial attempt, pb::SnapshotRecord& record);
  void Saved(const SnapshotFile& file, const absl::StatusOr<std::vector<pb::StoredFile>>& sections);
  bool WantsMerge(Serial attempt) const;
  void Merged(Serial attempt, const absl::StatusOr<std::vector<pb::StoredFile>>& sections);

 private:
  using State = pb::PsReport::Partition::State;

  // What this ps has of one partition.
  struct HeldPartition {
    // Drops all of it, and waits for the partition to be loaded under a new ownership.
    void Reset(Serial new_ownership) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

    // Whatever changes a partition raises one of these two: its version and its journal's sequence.
    std::pair<int64_t, int64_t> Age() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex);

    mutable Mutex mutex;
    Serial ownership ABSL_GUARDED_BY(mutex) = 0;  // 0 if the partition is not here.
    State state ABSL_GUARDED_BY(mutex) = pb::PsReport::Partition::LOADING;
    std::optional<Partition> partition ABSL_GUARDED_BY(mutex);  // While serving or frozen.
    std::string error ABSL_GUARDED_BY(mutex);
    std::string last_snapshot ABSL_GUARDED_BY(mutex);  // The next increment builds on it.
    std::pair<int64_t, int64_t> age_at_snapshot ABSL_GUARDED_BY(mutex);
    Serial pinned_for ABSL_GUARDED_BY(mutex) = 0;    // The attempt at a save, if any.
    int64_t handed_over ABSL_GUARDED_BY(mutex) = 0;  // Records sent to the next owner.
  };

  static bool Serves(const HeldPartition& held, Serial ownership)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(held.mutex) {
    return held.ownership == ownership && held.state == pb::PsReport::Partition::SERVING;
  }

  void TakeOwnership(const pb::PsOrders::Partition& order, HeldPartition& held,
                     std::vector<Transfer>& transfers) ABSL_EXCLUSIVE_LOCKS_REQUIRED(held.mutex);
  std::vector<SnapshotFile> BeginSave(const pb::PsOrders::Save& save);
  bool BeginMerge(const pb::PsOrders::Merge& merge);
  bool ServeBatches(const Call& call, std::span<const float> gradients, std::span<float> weights,
                    pb::PsReply& reply);
  void ServeVariables(const pb::VariableRequest::Share& share, pb::PsReply& reply);

  const uint64_t job_id_;
  const std::shared_ptr<const StoreConfig> config_;
  std::vector<HeldPartition> held_;  // By partition.
  std::atomic<bool> serving_ = false;
  std::atomic<bool> news_ = false;
  std::atomic<int64_t> max_staleness_ = 0;

  mutable Mutex save_mutex_;  // Taken before any partition's.
  pb::PsReport::Save save_ ABSL_GUARDED_BY(save_mutex_);
  pb::PsReport::Merge merge_ ABSL_GUARDED_BY(save_mutex_);
  int unsaved_ ABSL_GUARDED_BY(save_mutex_) = 0;  // Files that `save_` still waits for.
};

}  // namespace shoal

#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/store/partition.h"
#include "proto/control.pb.h"
#include "proto/ps.pb.h"

namespace shoal {

// Slow work that a Host wants done, for one partition under one ownership.
struct Chore {
  struct Save {
    Serial attempt;
    std::string name;
  };

  int partition;
  Serial ownership;
  std::variant<pb::Snapshot, pb::PsOrders::Partition::Fetch, Save> work;
};

// The partitions that one ps holds, and every decision about them. It has no thread, socket, disk
// or clock. Thread-safe, with a lock for each partition.
//
// Every call names an ownership, and is refused if the partition is held under any other.
class Host {
 public:
  Host(uint64_t job_id, std::shared_ptr<const StoreConfig> config);

  uint64_t job_id() const { return job_id_; }
  const std::shared_ptr<const StoreConfig>& config() const { return config_; }

  // The master's side. Repeating orders is harmless. After StopServing(), workers are refused
  // until the next orders.
  std::vector<Chore> Obey(const pb::PsOrders& orders);
  void StopServing() { serving_ = false; }
  void Describe(pb::PsReport& report) const;

  // Whether something has happened, since this was last asked, that the master is waiting for.
  bool TakeNews() { return news_.exchange(false); }

  // The workers' side. False if the request wants a version that is still to come: nothing has
  // changed then, and it is to be served again after the next orders.
  bool Serve(const pb::PsRequest& received, pb::PsReply& reply);

  // The side of the ps that a partition moves to. The first call freezes the partition.
  void HandOver(const pb::HandOverRequest& request, pb::HandOverReply& reply);

  // The chores' side. A chore that later orders have made pointless is CANCELLED or ignored.
  bool Wants(const Chore& chore) const;
  void Install(const Chore& chore, absl::StatusOr<Partition> loaded);
  absl::StatusOr<bool> NextToSave(const Chore& chore, pb::SnapshotRecord& record);
  void Saved(const Chore& chore, const absl::StatusOr<pb::StoredFile>& file);

 private:
  using State = pb::PsReport::Partition::State;

  struct Holding {
    Serial ownership = 0;  // 0 if the partition is not here.
    State state = pb::PsReport::Partition::LOADING;
    std::optional<Partition> partition;  // While serving or frozen.
    std::string error;
    std::string last_snapshot;  // What its changed rows are counted from.
    Serial pinned_for = 0;
    int64_t handed_over = 0;  // Records.
  };
  struct Slot {
    mutable std::mutex mutex;
    Holding held;
  };

  static bool Serves(const Holding& held, Serial ownership) {
    return held.ownership == ownership && held.state == pb::PsReport::Partition::SERVING;
  }

  void Take(const pb::PsOrders::Partition& order, Holding& held, std::vector<Chore>& chores);
  void BeginSave(const pb::PsOrders::Save& save, std::vector<Chore>& chores);
  bool ServeBatches(const pb::PsRequest& request, pb::PsReply& reply);
  void ServeVariables(const pb::VariableRequest::Share& share, pb::PsReply& reply);

  const uint64_t job_id_;
  const std::shared_ptr<const StoreConfig> config_;
  std::vector<Slot> slots_;  // By partition.
  std::atomic<bool> serving_ = false;
  std::atomic<bool> news_ = false;
  std::atomic<int64_t> max_staleness_ = 0;

  mutable std::mutex save_mutex_;  // Taken before any slot's.
  pb::PsReport::Save save_;
  int unsaved_ = 0;
};

}  // namespace shoal

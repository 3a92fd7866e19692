#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "lib/base/mutex.h"
#include "lib/net/attachment.h"
#include "proto/control.pb.h"
#include "proto/ps.pb.h"
#include "ps/held_partition.h"
#include "ps/journal_tail.h"
#include "ps/pull_memory.h"

namespace shoal {

// A partition that a Host leaves to its caller to restore. It is valid for one ownership only.
struct Transfer {
  int partition;
  Serial ownership;
  pb::Snapshot snapshot;
};

// A file that a Host leaves to its caller to write, with a snapshot of each of these partitions.
struct SnapshotFile {
  Serial attempt;
  std::string name;
  std::vector<int> partitions;
};

// What a ps keeps for one stream of a worker or a program.
struct CallerMemory {
  struct Changed {
    int partition;
    Serial ownership;
    int64_t changes;
  };

  PullMemory pulls;
  std::vector<Changed> uncopied;  // What its last call changed, until the followers have that.
};

// The partitions that one ps holds, and every decision about them. It has no thread, socket, disk
// or clock. Thread-safe, with a lock for each partition.
//
// Every call names an ownership, and is refused if the partition is held under any other.
class Host {
 public:
  using NewAttachment = absl::FunctionRef<Attachment(size_t size)>;

  // By an owner's address: its partitions that this ps follows.
  using Sources = std::map<std::string, std::vector<int>>;

  struct Work {
    std::vector<Transfer> transfers;
    std::vector<SnapshotFile> files;
    std::optional<pb::PsOrders::Merge> merge;
    // Present if Ask() may now give something else for any of them.
    std::optional<Sources> sources;
  };

  // A request as it has arrived on a stream.
  struct Call {
    const pb::PsRequest& request;
    std::span<const float> gradients;
    CallerMemory& memory;  // The stream's own.
    NewAttachment new_attachment;
  };

  Host(uint64_t job_id, std::shared_ptr<const StoreConfig> config);

  uint64_t job_id() const { return job_id_; }
  const std::shared_ptr<const StoreConfig>& config() const { return config_; }

  // The master's side. Repeating orders is harmless. After StopServing() no partition changes until
  // the next orders.
  Work Obey(const pb::PsOrders& orders);
  void StopServing() { serving_ = false; }
  void Describe(pb::PsReport& report) const;

  // Whether something has happened, since this was last asked, that the master is waiting for.
  bool TakeNews() { return news_.exchange(false); }

  // The workers' side. False if the request has to wait, and is to be served again later: after the
  // next orders or, if it MayWaitForFollowers(), after the next ServeFeeds() too.
  bool Serve(const Call& call, pb::PsReply& reply, Attachment& weights);
  static bool MayWaitForFollowers(const pb::PsRequest& request) {
    return !request.pushes().empty() || request.has_variables();
  }

  // An owner's side of its feeds. False while there is nothing to send, and then the request is to
  // be served again after the next Serve() or orders.
  bool ServeFeeds(const pb::FeedRequest& request, NewAttachment new_attachment,
                  pb::FeedReply& reply, Attachment& changes);

  // A follower's side. A request without feeds is not worth sending.
  pb::FeedRequest Ask(const std::string& source, std::span<const int> partitions) const;
  std::vector<SnapshotFile> Follow(const pb::FeedReply& reply, std::span<const float> changes);

  // The side of slow work. What later orders have made pointless is CANCELLED or ignored.
  bool Wants(const Transfer& transfer) const;
  void Install(const Transfer& transfer, absl::StatusOr<Partition> restored);
  absl::StatusOr<bool> NextToSave(int partition, Serial attempt, pb::SnapshotRecord& record);
  void Saved(const SnapshotFile& file, const absl::StatusOr<std::vector<pb::StoredFile>>& sections);
  bool WantsMerge(Serial attempt) const;
  void Merged(Serial attempt, const absl::StatusOr<std::vector<pb::StoredFile>>& sections);

 private:
  struct Slot {
    mutable Mutex mutex;
    HeldPartition held ABSL_GUARDED_BY(mutex);
  };

  void CollectNews(HeldPartition& held) {
    if (held.TakeNews()) news_ = true;
  }

  void EndSaveOtherThan(Serial attempt);
  std::vector<SnapshotFile> BeginSaveIfReady() ABSL_EXCLUSIVE_LOCKS_REQUIRED(save_mutex_);
  bool BeginMerge(const pb::PsOrders::Merge& merge) ABSL_EXCLUSIVE_LOCKS_REQUIRED(save_mutex_);

  bool AreCopied(std::vector<CallerMemory::Changed>& changed) const;
  bool ServeBatches(const Call& call, std::span<const float> gradients, std::span<float> weights,
                    pb::PsReply& reply);
  bool ServeVariables(const Call& call, pb::PsReply& reply);

  const uint64_t job_id_;
  const std::shared_ptr<const StoreConfig> config_;
  std::vector<Slot> slots_;  // By partition.
  std::atomic<bool> serving_ = false;
  std::atomic<bool> news_ = false;
  std::atomic<int64_t> max_staleness_ = 0;
  JournalTail journal_;

  mutable Mutex save_mutex_;  // Taken before any partition's.
  pb::PsOrders::Save wanted_save_ ABSL_GUARDED_BY(save_mutex_);
  pb::PsReport::Save save_ ABSL_GUARDED_BY(save_mutex_);  // Blank until that one is pinned.
  pb::PsReport::Merge merge_ ABSL_GUARDED_BY(save_mutex_);
  int unsaved_ ABSL_GUARDED_BY(save_mutex_) = 0;  // Files that `save_` still waits for.
};

}  // namespace shoal

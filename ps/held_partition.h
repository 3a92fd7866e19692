#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/store/copy_state.h"
#include "lib/store/partition.h"
#include "proto/control.pb.h"
#include "ps/feed.h"

namespace shoal {

// What one ps has of one partition, as its owner or as a follower. An owner changes it only through
// this class, which logs each change for the followers. Not thread-safe.
class HeldPartition {
 public:
  using Order = pb::PsOrders::Partition;
  using Reported = pb::PsReport::Partition;

  // Its ownership or, for a follower, its feed's number. 0 if the partition is not here.
  Serial number() const { return number_; }
  Reported::State state() const { return state_; }
  bool is_whole() const { return IsWhole(state_); }
  bool Serves(Serial ownership) const {
    return number_ == ownership && state_ == Reported::SERVING;
  }
  // Null unless it is whole, or a follower's that has begun to arrive.
  const Partition* partition() const { return partition_ ? &*partition_ : nullptr; }

  // Whether something has happened, since this was last asked, that the master is waiting for.
  bool TakeNews() { return std::exchange(has_news_, false); }
  void Describe(Reported& report) const;

  // ---- Orders. Repeating them is harmless.

  // True if it is now to be restored, and then Install()ed.
  bool Obey(const Order& order);
  void Install(absl::StatusOr<Partition> restored, const pb::Snapshot& snapshot);

  // ---- An owner's changes.

  Partition::Answer Take(const Gradient& gradient, int64_t pulled_version, int64_t max_staleness);
  void CommitStepBelow(int64_t committed_version);
  void FollowJournal(const pb::JournalEntry& entry);
  // Returns the count of changes at which the write was staged, or 0 if followers have it by now.
  int64_t Stage(const pb::StagedWrite& write);

  // ---- An owner's feeds.

  bool has_feeds() const { return !feeds_.empty(); }
  int64_t changes() const { return changes_; }
  // Whether the followers that may take over have that many changes, and no other is far behind.
  bool AreCopied(int64_t changes) const;
  // Returns the piece for a follower that has `position` of them, if there is one.
  std::shared_ptr<const Feed::Piece> NextPiece(Serial number, int64_t position,
                                               bool may_take_records);

  // ---- A follower's side.

  // The owner's address, or null if it follows none.
  const std::string* source() const { return follow_ ? &follow_->address() : nullptr; }
  int64_t position() const { return position_; }
  // Ignores any piece but the next.
  void TakePiece(const pb::FeedReply::Piece& piece, std::span<const float> log,
                 const std::shared_ptr<const StoreConfig>& config, ChangeLog::OnEntry on_entry);

  // ---- Checkpoints.

  bool saves() const { return saves_; }
  bool IsReadyFor(const pb::PsOrders::Save& save) const;
  // Says what its snapshot will be, but for the file. Unless it is unchanged, Pin() must follow.
  pb::PsReport::Saved Plan(int id, const pb::PsOrders::Save& save) const;
  void Pin(Serial attempt, bool is_base, const std::string& file);
  absl::StatusOr<bool> NextToSave(Serial attempt, pb::SnapshotRecord& record);
  void EndSave();

 private:
  void TakeNumber(const Order& order);
  void SetFeeds(const Order& order);
  void Fail(Reported::State state, const std::string& error);
  template <typename Add>
  void Log(Add add);
  Feed::Mark Now() const { return {changes_, partition_->variables().sequence()}; }
  // Whatever changes a snapshot raises one of these two: the version and the journal's sequence.
  std::pair<int64_t, int64_t> Age() const;

  Serial number_ = 0;
  Reported::State state_ = Reported::LOADING;
  std::optional<Partition> partition_;
  std::string error_;
  bool has_news_ = false;

  std::vector<Feed> feeds_;
  int64_t changes_ = 0;                          // Only those that came while it had feeds.
  int64_t step_staged_at_ = 0;                   // These two are counts of those.
  std::map<uint64_t, int64_t> write_staged_at_;  // By client, until followers have the write.

  std::optional<Order::Follow> follow_;
  int64_t position_ = 0;

  bool saves_ = false;
  Serial pinned_for_ = 0;      // The attempt at a save, if any.
  std::string last_snapshot_;  // The next increment builds on it.
  std::pair<int64_t, int64_t> age_at_snapshot_;
};

}  // namespace shoal

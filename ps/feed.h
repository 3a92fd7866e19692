#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "lib/base/ids.h"
#include "lib/store/partition.h"
#include "proto/control.pb.h"
#include "ps/change_log.h"

namespace shoal {

// What the owner of a partition has yet to get across to one follower: first a snapshot, and then
// every change since that was pinned. It goes in pieces, each of which is kept until the follower
// asks for the next. Not thread-safe.
class Feed {
 public:
  // A point in the owner's history.
  struct Mark {
    int64_t changes = 0;
    int64_t sequence = 0;  // Of the journal.
  };
  struct Piece {
    std::vector<pb::SnapshotRecord> records;
    ChangeLog log;
    Mark end;
    bool is_in_step = false;
  };

  // With `is_in_step`, the follower has all up to `now` already.
  Feed(Serial number, bool is_in_step, Mark now);

  Serial number() const { return number_; }
  int64_t position() const { return position_; }
  const Mark& confirmed() const { return confirmed_; }

  // Once it is in step, its follower may take over, and so the owner waits for it.
  bool is_in_step() const { return phase_ == Phase::kInStep; }
  bool has_begun() const { return phase_ != Phase::kUnasked; }
  bool holds_the_pin() const { return phase_ == Phase::kSnapshot; }
  // Until it is in step: whether so many changes are waiting that training has to give way.
  bool is_backed_up() const { return waiting_bytes_ > allowance_; }

  // Has `add` log the change that led to `now`, unless the snapshot will have it.
  template <typename Add>
  void Log(Mark now, Add add) {
    if (!has_begun()) return;
    ChangeLog& log = OpenPiece(now).log;
    waiting_bytes_ -= log.bytes();
    add(log);
    waiting_bytes_ += log.bytes();
  }

  // The follower has this many pieces. False if that is no news.
  bool Confirm(int64_t position);

  // The piece at position(), or null if there is nothing to tell. Its first records pin
  // `partition`. A snapshot that has to wait its turn gets an empty piece, which shows that the
  // feed is alive.
  std::shared_ptr<const Piece> Next(Partition& partition, Mark now, bool may_take_records);

  void Describe(pb::PsReport::Partition::Feed& report) const;

 private:
  enum class Phase { kUnasked, kSnapshot, kCatchingUp, kInStep };

  Piece& OpenPiece(Mark now);
  Piece TakeRecords(Partition& partition);
  Piece TakeChanges(Mark now);

  Serial number_;
  Phase phase_;
  int64_t position_ = 0;
  Mark confirmed_;
  std::shared_ptr<const Piece> sent_;
  std::deque<Piece> waiting_;
  size_t waiting_bytes_ = 0;
  size_t allowance_ = 0;
  size_t usual_bytes_ = 0;  // In a piece of changes.
};

}  // namespace shoal

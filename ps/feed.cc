#include "ps/feed.h"

#include <algorithm>
#include <utility>

namespace shoal {
namespace {

// Small enough to stay in the cache, and to keep workers from their partition only briefly.
constexpr size_t kRecordsInAPiece = 4;
constexpr size_t kBytesForAPiece = 1 << 20;

// Changes wait while a follower takes in its snapshot, up to half the partition's size or its share
// of this.
constexpr size_t kBytesThatMayWait = 256 << 20;

}  // namespace

Feed::Feed(Serial number, bool is_in_step, Mark now)
    : number_(number), phase_(is_in_step ? Phase::kInStep : Phase::kUnasked), confirmed_(now) {}

Feed::Piece& Feed::OpenPiece(Mark now) {
  if (waiting_.empty() || waiting_.back().log.bytes() >= kBytesForAPiece)
    waiting_.emplace_back().log.Reserve(usual_bytes_ + usual_bytes_ / 4);
  waiting_.back().end = now;
  return waiting_.back();
}

bool Feed::Confirm(int64_t position) {
  if (!sent_ || position != position_ + 1) return false;
  confirmed_ = std::exchange(sent_, nullptr)->end;
  ++position_;
  return true;
}

std::shared_ptr<const Feed::Piece> Feed::Next(Partition& partition, Mark now,
                                              bool may_take_records) {
  if (sent_ || (is_in_step() && waiting_.empty())) return sent_;
  if (!may_take_records && (!has_begun() || holds_the_pin()))
    return sent_ = std::make_shared<Piece>(Piece{.end = confirmed_});
  if (!has_begun()) {
    partition.Pin(SnapshotKind::kCopy);
    phase_ = Phase::kSnapshot;
    confirmed_ = now;
    allowance_ =
        std::max(partition.MemoryBytes() / 2, kBytesThatMayWait / partition.config().partitions());
  }
  sent_ = std::make_shared<Piece>(holds_the_pin() ? TakeRecords(partition) : TakeChanges(now));
  return sent_;
}

Feed::Piece Feed::TakeRecords(Partition& partition) {
  Piece piece{.end = confirmed_};
  while (holds_the_pin() && piece.records.size() < kRecordsInAPiece) {
    if (partition.NextPinned(piece.records.emplace_back())) continue;
    piece.records.pop_back();
    phase_ = Phase::kCatchingUp;
  }
  return piece;
}

// The piece that leaves nothing waiting puts the follower in step, even if it is empty.
Feed::Piece Feed::TakeChanges(Mark now) {
  if (waiting_.empty()) OpenPiece(now);
  Piece piece = std::move(waiting_.front());
  waiting_.pop_front();
  usual_bytes_ = piece.log.bytes();
  waiting_bytes_ -= piece.log.bytes();
  // So what waits must shrink, however fast the workers are, and the follower is sure to catch up.
  allowance_ -= std::min(allowance_, piece.log.bytes() / 2);
  if (waiting_.empty()) phase_ = Phase::kInStep;
  piece.is_in_step = is_in_step();
  return piece;
}

void Feed::Describe(pb::PsReport::Partition::Feed& report) const {
  report.set_number(number_);
  report.set_position(position_);
  report.set_is_in_step(is_in_step());
  report.set_is_behind(!is_in_step() || sent_ || !waiting_.empty());
}

}  // namespace shoal

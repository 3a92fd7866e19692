#include "master/placement/hand_over.h"
#include <algorithm>

namespace shoal {
namespace {

constexpr absl::Duration kShortestNotice = absl::Seconds(15);
constexpr absl::Duration kSafetyMargin = absl::Seconds(3);
constexpr absl::Duration kTimeToFindThePace = absl::Milliseconds(500);
constexpr absl::Duration kLongestWaitForAMove = absl::Seconds(4);
constexpr absl::Duration kTimeForAnEarlierSave = absl::Seconds(2);

}  // namespace

void HandOver::Update(int left, bool can_move, absl::Time now) {
  if (left == 0) {
    *this = HandOver();
    return;
  }
  if (!notice_) {
    notice_ = now;
    last_move_ = {now, left};
    has_had_its_save_ = false;
  }
  can_move_ = can_move;
  if (left < last_move_.left) {
    last_move_.time = now;
    if (!first_move_) first_move_ = {now, left};
  }
  last_move_.left = left;
}

bool HandOver::IsPressing(absl::Time now) const {
  return notice_ && can_move_ && now < *notice_ + kShortestNotice;
}

bool HandOver::WantsCheckpoint(absl::Time now) const {
  if (!IsPressing(now) || has_had_its_save_) return false;
  if (now >= last_move_.time + kLongestWaitForAMove) return true;
  if (!first_move_ || last_move_.time < first_move_->time + kTimeToFindThePace) return false;
  const int moved = std::max(1, first_move_->left - last_move_.left);
  const absl::Duration each = (last_move_.time - first_move_->time) / moved;
  return last_move_.time + each * last_move_.left > *notice_ + kShortestNotice - kSafetyMargin;
}

bool HandOver::Interrupts(absl::Time save_began, absl::Time now) const {
  if (!notice_ || !can_move_ || save_began >= *notice_ + kShortestNotice) return false;
  return now >= *notice_ + (save_began < *notice_ ? kTimeForAnEarlierSave : kShortestNotice);
}

}  // namespace shoal

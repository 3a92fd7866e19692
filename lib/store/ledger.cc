#include "lib/store/ledger.h"

#include <algorithm>

#include "lib/base/status.h"

namespace shoal {

Ledger::Ledger(const EpochShape& shape, const pb::Ledger& stored)
    : shape_(shape),
      epoch_(stored.epoch()),
      finished_below_(stored.finished_below()),
      trained_(stored.trained()),
      skipped_(stored.skipped()) {
  begun_.resize(std::min(stored.tasks_size(), stored.next_size()));
  for (int i = 0; i < std::ssize(begun_); ++i) begun_[i] = {stored.tasks(i), stored.next(i)};
}

pb::Ledger Ledger::ToProto() const {
  pb::Ledger stored;
  stored.set_epoch(epoch_);
  stored.set_finished_below(finished_below_);
  for (const auto& [task, next] : begun_) {
    stored.add_tasks(task);
    stored.add_next(next);
  }
  stored.set_trained(trained_);
  stored.set_skipped(skipped_);
  return stored;
}

int64_t Ledger::batches() const {
  int64_t total = epoch_ * shape_.batches() + shape_.BatchesBefore(finished_below_);
  for (const auto& [task, next] : begun_) total += next;
  return total;
}

int Ledger::NextIn(int epoch, int64_t task) const {
  if (epoch > epoch_) return 0;
  if (epoch < epoch_ || task < finished_below_) return shape_.BatchesIn(task);
  const auto begun = std::ranges::lower_bound(begun_, task, {}, &Begun::task);
  return begun == begun_.end() || begun->task != task ? 0 : begun->next;
}

void Ledger::Record(const BatchId& batch, int trained, int skipped) {
  SHOAL_CHECK(shape_.Contains(batch) && IsNext(batch));
  auto begun = std::ranges::lower_bound(begun_, batch.task, {}, &Begun::task);
  if (begun == begun_.end() || begun->task != batch.task)
    begun = begun_.insert(begun, {batch.task, 0});
  ++begun->next;
  trained_ += trained;
  skipped_ += skipped;
  Compact();
}

void Ledger::Intersect(const Ledger& other) {
  const bool other_is_behind =
      std::pair(other.epoch_, other.finished_below_) < std::pair(epoch_, finished_below_);
  Ledger common = other_is_behind ? other : *this;
  const Ledger& ahead = other_is_behind ? *this : other;
  auto theirs = ahead.begun_.begin();
  for (auto& [task, next] : common.begun_) {
    if (ahead.epoch_ > common.epoch_ || task < ahead.finished_below_) continue;
    while (theirs != ahead.begun_.end() && theirs->task < task) ++theirs;
    next = theirs != ahead.begun_.end() && theirs->task == task ? std::min(next, theirs->next) : 0;
  }
  std::erase_if(common.begun_, [](const Begun& begun) { return begun.next == 0; });
  const Ledger& shorter = other.trained_ + other.skipped_ < trained_ + skipped_ ? other : *this;
  common.trained_ = shorter.trained_;
  common.skipped_ = shorter.skipped_;
  *this = std::move(common);
}

void Ledger::Compact() {
  auto open = begun_.begin();
  for (; open != begun_.end() && open->task == finished_below_ &&
         open->next == shape_.BatchesIn(open->task);
       ++open)
    ++finished_below_;
  begun_.erase(begun_.begin(), open);
  if (finished_below_ == shape_.tasks()) {
    ++epoch_;
    finished_below_ = 0;
  }
}

}  // namespace shoal

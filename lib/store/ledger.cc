#include "lib/store/ledger.h"

#include <algorithm>

#include "lib/core/status.h"

namespace shoal {

Ledger::Ledger(const EpochShape& shape, const pb::Ledger& stored)
    : shape_(shape),
      epoch_(stored.epoch()),
      finished_below_(stored.finished_below()),
      trained_(stored.trained()),
      skipped_(stored.skipped()) {
  for (int i = 0; i < std::min(stored.tasks_size(), stored.next_size()); ++i) {
    next_[stored.tasks(i)] = stored.next(i);
  }
}

pb::Ledger Ledger::ToProto() const {
  pb::Ledger stored;
  stored.set_epoch(epoch_);
  stored.set_finished_below(finished_below_);
  for (const auto& [task, next] : next_) {
    stored.add_tasks(task);
    stored.add_next(next);
  }
  stored.set_trained(trained_);
  stored.set_skipped(skipped_);
  return stored;
}

int64_t Ledger::batches() const {
  int64_t total = epoch_ * shape_.batches() + shape_.BatchesBefore(finished_below_);
  for (const auto& [task, next] : next_) total += next;
  return total;
}

int Ledger::NextIn(int epoch, int64_t task) const {
  if (epoch > epoch_) return 0;
  if (epoch < epoch_ || task < finished_below_) return shape_.BatchesIn(task);
  const auto begun = next_.find(task);
  return begun == next_.end() ? 0 : begun->second;
}

void Ledger::Record(const BatchId& batch, int trained, int skipped) {
  SHOAL_CHECK(shape_.Contains(batch) && IsNext(batch));
  ++next_[batch.task];
  trained_ += trained;
  skipped_ += skipped;
  Compact();
}

void Ledger::Intersect(const Ledger& other) {
  const bool other_is_behind =
      std::pair(other.epoch_, other.finished_below_) < std::pair(epoch_, finished_below_);
  Ledger common = other_is_behind ? other : *this;
  const Ledger& ahead = other_is_behind ? *this : other;
  for (auto& [task, next] : common.next_) next = std::min(next, ahead.NextIn(common.epoch_, task));
  std::erase_if(common.next_, [](const auto& entry) { return entry.second == 0; });
  const Ledger& shorter = other.trained_ + other.skipped_ < trained_ + skipped_ ? other : *this;
  common.trained_ = shorter.trained_;
  common.skipped_ = shorter.skipped_;
  *this = std::move(common);
}

void Ledger::Compact() {
  while (!next_.empty() && next_.begin()->first == finished_below_ &&
         next_.begin()->second == shape_.BatchesIn(finished_below_)) {
    next_.erase(next_.begin());
    ++finished_below_;
  }
  if (finished_below_ == shape_.tasks()) {
    ++epoch_;
    finished_below_ = 0;
  }
}

}  // namespace shoal

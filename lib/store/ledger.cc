#include "lib/store/ledger.h"

#include <algorithm>

#include "lib/base/status.h"

namespace shoal {

Ledger::Ledger(const pb::Ledger& stored)
    : finished_below_(stored.finished_below()),
      batches_below_(stored.batches_below()),
      begun_(std::min({stored.splits_size(), stored.batches_size(), stored.finished_size()})),
      trained_(stored.trained()),
      skipped_(stored.skipped()) {
  for (int i = 0; i < std::ssize(begun_); ++i)
    begun_[i] = {stored.splits(i), stored.batches(i), stored.finished(i)};
}

pb::Ledger Ledger::ToProto() const {
  pb::Ledger stored;
  stored.set_finished_below(finished_below_);
  stored.set_batches_below(batches_below_);
  for (const Begun& begun : begun_) {
    stored.add_splits(begun.split);
    stored.add_batches(begun.batches);
    stored.add_finished(begun.is_finished);
  }
  stored.set_trained(trained_);
  stored.set_skipped(skipped_);
  return stored;
}

int64_t Ledger::batches() const {
  int64_t total = batches_below_;
  for (const Begun& begun : begun_) total += begun.batches;
  return total;
}

int64_t Ledger::finished_splits() const {
  return finished_below_ + std::ranges::count_if(begun_, &Begun::is_finished);
}

int Ledger::NextIn(int64_t split) const {
  if (split < finished_below_) return kFinished;
  const auto begun = std::ranges::lower_bound(begun_, split, {}, &Begun::split);
  if (begun == begun_.end() || begun->split != split) return 0;
  return begun->is_finished ? kFinished : begun->batches;
}

void Ledger::Record(const BatchId& batch, bool ends_split, int trained, int skipped) {
  SHOAL_CHECK(batch.index == NextIn(batch.split));
  auto begun = std::ranges::lower_bound(begun_, batch.split, {}, &Begun::split);
  if (batch.index == 0) begun = begun_.emplace(begun);
  *begun = {batch.split, batch.index + 1, ends_split};
  trained_ += trained;
  skipped_ += skipped;

  auto open = begun_.begin();
  for (; open != begun_.end() && open->split == finished_below_ && open->is_finished; ++open) {
    ++finished_below_;
    batches_below_ += open->batches;
  }
  begun_.erase(begun_.begin(), open);
}

void Ledger::Intersect(const Ledger& other) {
  const bool other_is_behind = other.finished_below_ < finished_below_;
  Ledger common = other_is_behind ? other : *this;
  const Ledger& ahead = other_is_behind ? *this : other;
  auto theirs = ahead.begun_.begin();
  for (Begun& begun : common.begun_) {
    if (begun.split < ahead.finished_below_) continue;
    while (theirs != ahead.begun_.end() && theirs->split < begun.split) ++theirs;
    if (theirs == ahead.begun_.end() || theirs->split != begun.split) {
      begun.batches = 0;
    } else if (theirs->batches < begun.batches) {
      begun = *theirs;
    }
  }
  std::erase_if(common.begun_, [](const Begun& begun) { return begun.batches == 0; });
  const Ledger& shorter = other.trained_ + other.skipped_ < trained_ + skipped_ ? other : *this;
  common.trained_ = shorter.trained_;
  common.skipped_ = shorter.skipped_;
  *this = std::move(common);
}

}  // namespace shoal

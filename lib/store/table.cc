#include "lib/store/table.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "lib/core/repeated.h"
#include "lib/core/status.h"

namespace shoal {

Table::Table(size_t floats_per_row) : stride_(kKeyFloats + floats_per_row), index_(16) {}

size_t Table::MemoryBytes() const {
  return size_ * stride_ * sizeof(float) + index_.size() * sizeof(Slot) +
         (changed_.size() + pinned_.size()) * sizeof(uint64_t);
}

size_t Table::Probe(size_t position, uint32_t hash) const {
  const size_t mask = index_.size() - 1;
  position &= mask;
  while (index_[position].hash != hash && index_[position].row != kAbsent) {
    position = (position + 1) & mask;
  }
  return position;
}

void Table::Find(std::span<const Key> keys, std::vector<Row>& rows) const {
  constexpr size_t kLineFloats = 16;
  constexpr size_t kMostLinesPrefetched = 3;
  const size_t prefetched = std::min(stride_, kLineFloats * kMostLinesPrefetched);
  // Three passes, in which `rows` holds first hashes, then positions in the index, then rows.
  rows.resize(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    rows[i] = HashOf(keys[i]);
    __builtin_prefetch(&index_[rows[i] & (index_.size() - 1)]);
  }
  for (Row& entry : rows) {
    entry = Probe(entry, entry);
    if (index_[entry].row == kAbsent) continue;
    const float* start = Start(index_[entry].row);
    for (size_t at = 0; at < prefetched; at += kLineFloats) __builtin_prefetch(start + at);
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    size_t position = rows[i];
    while (index_[position].row != kAbsent && KeyAt(index_[position].row) != keys[i]) {
      position = Probe(position + 1, index_[position].hash);
    }
    rows[i] = index_[position].row;
  }
}

Table::Row Table::Insert(Key key) {
  SHOAL_CHECK(size_ < kAbsent / 2);
  const auto row = static_cast<Row>(size_++);
  if (row % kSlabRows == 0) slabs_.push_back(NewSlab(kSlabRows * stride_));
  if (row % 64 == 0) changed_.push_back(0);
  std::memcpy(Start(row), &key, sizeof key);
  if (size_ > index_.size() / 4 * 3) {
    for (const Slot& slot : std::exchange(index_, std::vector<Slot>(2 * index_.size()))) {
      if (slot.row != kAbsent) Place(slot);
    }
  }
  Place({HashOf(key), row});
  return row;
}

void Table::Place(Slot slot) {
  const size_t mask = index_.size() - 1;
  size_t position = slot.hash & mask;
  while (index_[position].row != kAbsent) position = (position + 1) & mask;
  index_[position] = slot;
}

void Table::Pin(Scope scope) {
  Unpin();
  pinned_ = std::exchange(changed_, std::vector<uint64_t>(changed_.size()));
  if (scope == Scope::kChanged) return;
  std::ranges::fill(pinned_, UINT64_MAX);
  if (size_ % 64 != 0) pinned_.back() >>= 64 - size_ % 64;
}

void Table::Unpin() {
  pinned_ = std::vector<uint64_t>();
  pin_cursor_ = 0;
  pb::Rows().Swap(&rescued_);
}

bool Table::TakePinned(size_t rows, pb::Rows& out) {
  out.Clear();
  const int width = static_cast<int>(stride_ - kKeyFloats);
  const int taken = std::min(rescued_.keys_size(), static_cast<int>(rows));
  const int left = rescued_.keys_size() - taken;
  out.mutable_keys()->Add(rescued_.keys().end() - taken, rescued_.keys().end());
  out.mutable_values()->Add(rescued_.values().end() - ptrdiff_t{taken} * width,
                            rescued_.values().end());
  rescued_.mutable_keys()->Truncate(left);
  rescued_.mutable_values()->Truncate(left * width);

  while (std::cmp_less(out.keys_size(), rows) && pin_cursor_ < pinned_.size()) {
    if (const uint64_t bits = pinned_[pin_cursor_]; bits != 0) {
      Release(pin_cursor_ * 64 + std::countr_zero(bits), out);
    } else {
      ++pin_cursor_;
    }
  }
  if (out.keys().empty()) Unpin();
  return !out.keys().empty();
}

void Table::Release(Row row, pb::Rows& to) {
  pinned_[row / 64] &= ~(uint64_t{1} << (row % 64));
  to.add_keys(KeyAt(row));
  Append(std::span(Read(row), stride_ - kKeyFloats), *to.mutable_values());
}

}  // namespace shoal

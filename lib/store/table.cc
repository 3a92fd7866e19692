#include "lib/store/table.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "lib/core/repeated.h"
#include "lib/core/status.h"

namespace shoal {
namespace {

constexpr size_t kMostRowsInSlab = 512;

template <typename K>
void AddKey(K key, Halves& halves) {
  std::memcpy(Extend(halves, sizeof key / 8), &key, sizeof key);
}

template <typename K>
std::vector<K> KeysFrom(const Halves& halves) {
  std::vector<K> keys(halves.size() * sizeof(uint64_t) / sizeof(K));
  if (!keys.empty())
    std::memcpy(static_cast<void*>(keys.data()), halves.data(), keys.size() * sizeof(K));
  return keys;
}

// Moves the last `count` values, or all if there are fewer.
template <typename T>
void MoveTail(size_t count, google::protobuf::RepeatedField<T>& from,
              google::protobuf::RepeatedField<T>& to) {
  count = std::min<size_t>(count, from.size());
  Append(View(from).last(count), to);
  from.Truncate(from.size() - static_cast<int>(count));
}

// Rows beyond the bits count as unset.
void MoveBit(size_t from, size_t to, std::vector<uint64_t>& bits) {
  const uint64_t bit = from / 64 < bits.size() ? bits[from / 64] >> (from % 64) & 1 : 0;
  if (to / 64 < bits.size())
    bits[to / 64] = (bits[to / 64] & ~(uint64_t{1} << (to % 64))) | bit << (to % 64);
  if (from / 64 < bits.size()) bits[from / 64] &= ~(uint64_t{1} << (from % 64));
}

}  // namespace

template <typename K>
BasicTable<K>::BasicTable(size_t floats_per_row, size_t largest_slab_bytes)
    : stride_(kKeyFloats + floats_per_row),
      slab_shift_(std::countr_zero(std::bit_floor(
          std::clamp<size_t>(largest_slab_bytes / (stride_ * sizeof(float)), 1, kMostRowsInSlab)))),
      index_(16) {}

template <typename K>
size_t BasicTable<K>::MemoryBytes() const {
  return size_ * stride_ * sizeof(float) + index_.size() * sizeof(Slot) +
         (changed_.size() + inserted_.size() + pinned_.size() + erased_.size()) * sizeof(uint64_t);
}

template <typename K>
size_t BasicTable<K>::Probe(size_t position, uint32_t hash) const {
  const size_t mask = index_.size() - 1;
  position &= mask;
  while (index_[position].hash != hash && index_[position].row != kAbsent) {
    position = (position + 1) & mask;
  }
  return position;
}

template <typename K>
[[gnu::always_inline]] inline size_t BasicTable<K>::PositionOf(K key, size_t position) const {
  position &= index_.size() - 1;
  while (index_[position].row != kAbsent && KeyAt(index_[position].row) != key) {
    position = Probe(position + 1, HashOf(key));
  }
  return position;
}

template <typename K>
typename BasicTable<K>::Row BasicTable<K>::Find(K key) const {
  return index_[PositionOf(key, HashOf(key))].row;
}

template <typename K>
void BasicTable<K>::Find(std::span<const K> keys, std::vector<Row>& rows) const {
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
  for (size_t i = 0; i < keys.size(); ++i) rows[i] = index_[PositionOf(keys[i], rows[i])].row;
}

template <typename K>
typename BasicTable<K>::Row BasicTable<K>::Insert(K key) {
  SHOAL_CHECK(size_ < kAbsent / 2);
  const auto row = static_cast<Row>(size_++);
  if (row >> slab_shift_ == slabs_.size()) slabs_.push_back(NewSlab(stride_ << slab_shift_));
  if (row % 64 == 0) {
    changed_.push_back(0);
    inserted_.push_back(0);
  }
  inserted_[row / 64] |= BitOf(row);
  std::memcpy(Start(row), &key, sizeof key);
  if (size_ > index_.size() / 4 * 3) {
    for (const Slot& slot : std::exchange(index_, std::vector<Slot>(2 * index_.size()))) {
      if (slot.row != kAbsent) Place(slot);
    }
  }
  Place({HashOf(key), row});
  return row;
}

template <typename K>
void BasicTable<K>::Erase(Row row) {
  if (IsPinned(row)) Release(row, rescued_);
  if ((inserted_[row / 64] & BitOf(row)) == 0) AddKey(KeyAt(row), erased_);
  Unplace(PositionOf(KeyAt(row), HashOf(KeyAt(row))));
  const auto last = static_cast<Row>(--size_);
  if (row != last) {
    index_[PositionOf(KeyAt(last), HashOf(KeyAt(last)))].row = row;
    std::memcpy(Start(row), Start(last), stride_ * sizeof(float));
  }
  if (IsPinned(last)) pin_cursor_ = std::min<size_t>(pin_cursor_, row / 64);
  for (std::vector<uint64_t>* bits : {&changed_, &inserted_, &pinned_}) MoveBit(last, row, *bits);
  if (last % 64 == 0) {
    changed_.pop_back();
    inserted_.pop_back();
  }
}

template <typename K>
void BasicTable<K>::Place(Slot slot) {
  const size_t mask = index_.size() - 1;
  size_t position = slot.hash & mask;
  while (index_[position].row != kAbsent) position = (position + 1) & mask;
  index_[position] = slot;
}

// Each later slot of the run moves into the gap, unless that lies before its own first choice.
template <typename K>
void BasicTable<K>::Unplace(size_t position) {
  const size_t mask = index_.size() - 1;
  for (size_t next = (position + 1) & mask; index_[next].row != kAbsent; next = (next + 1) & mask) {
    if (((next - index_[next].hash) & mask) >= ((next - position) & mask))
      index_[std::exchange(position, next)] = index_[next];
  }
  index_[position] = {};
}

template <typename K>
void BasicTable<K>::Pin(Scope scope) {
  Unpin();
  pinned_ = std::exchange(changed_, std::vector<uint64_t>(changed_.size()));
  std::ranges::fill(inserted_, 0);
  pinned_erased_.Swap(&erased_);
  if (scope == Scope::kChanged) return;
  pinned_erased_.Clear();
  std::ranges::fill(pinned_, UINT64_MAX);
  if (size_ % 64 != 0) pinned_.back() >>= 64 - size_ % 64;
}

template <typename K>
void BasicTable<K>::Unpin() {
  pinned_ = std::vector<uint64_t>();
  pin_cursor_ = 0;
  Halves().Swap(&pinned_erased_);
  pb::Rows().Swap(&rescued_);
}

template <typename K>
bool BasicTable<K>::TakePinned(size_t rows, Halves& erased, pb::Rows& out) {
  erased.Clear();
  out.Clear();
  MoveTail(rows * kKeyHalves, pinned_erased_, erased);
  if (!erased.empty()) return true;
  MoveTail(rows * kKeyHalves, *rescued_.mutable_keys(), *out.mutable_keys());
  MoveTail(rows * floats_per_row(), *rescued_.mutable_values(), *out.mutable_values());
  while (std::cmp_less(out.keys_size(), rows * kKeyHalves) && pin_cursor_ < pinned_.size()) {
    if (const uint64_t bits = pinned_[pin_cursor_]; bits != 0) {
      Release(pin_cursor_ * 64 + std::countr_zero(bits), out);
    } else {
      ++pin_cursor_;
    }
  }
  if (out.keys().empty()) Unpin();
  return !out.keys().empty();
}

template <typename K>
void BasicTable<K>::Load(const Halves& erased, const Halves& keys, const void* values) {
  for (const K key : KeysFrom<K>(erased)) {
    if (const Row row = Find(key); row != kAbsent) Erase(row);
  }
  const std::vector<K> loaded = KeysFrom<K>(keys);
  std::vector<Row> found;
  Find(loaded, found);
  const size_t bytes = floats_per_row() * sizeof(float);
  for (size_t i = 0; i < loaded.size(); ++i) {
    std::memcpy(Write(found[i] == kAbsent ? Insert(loaded[i]) : found[i]),
                static_cast<const char*>(values) + i * bytes, bytes);
  }
}

template <typename K>
void BasicTable<K>::Release(Row row, pb::Rows& to) {
  pinned_[row / 64] &= ~BitOf(row);
  AddKey(KeyAt(row), *to.mutable_keys());
  Append(std::span(Read(row), floats_per_row()), *to.mutable_values());
}

template class BasicTable<Key>;
template class BasicTable<Id>;

}  // namespace shoal

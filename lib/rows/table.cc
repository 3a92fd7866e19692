#include "lib/rows/table.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "lib/base/repeated.h"
#include "lib/base/status.h"

namespace shoal {
namespace {

constexpr size_t kMostRowsInSlab = 512;

template <typename K>
void AddKey(K key, PackedKeys& packed) {
  std::memcpy(Extend(packed, sizeof key / 8), &key, sizeof key);
}

template <typename K>
std::vector<K> KeysFrom(const PackedKeys& packed) {
  std::vector<K> keys(packed.size() * sizeof(uint64_t) / sizeof(K));
  if (!keys.empty())
    std::memcpy(static_cast<void*>(keys.data()), packed.data(), keys.size() * sizeof(K));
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
      slab_shift_(std::countr_zero(std::bit_floor(std::clamp<size_t>(
          largest_slab_bytes / (stride_ * sizeof(float)), 1, kMostRowsInSlab)))) {}

template <typename K>
size_t BasicTable<K>::MemoryBytes() const {
  return size_ * stride_ * sizeof(float) + index_.MemoryBytes() +
         (changed_.size() + inserted_.size() + pinned_.size() + erased_.size()) * sizeof(uint64_t);
}

template <typename K>
typename BasicTable<K>::Row BasicTable<K>::Find(K key) const {
  if (size_ == 0) return kAbsent;
  return index_.Find(HashOf(key), [&](Row row) { return KeyAt(row) == key; });
}

template <typename K>
typename BasicTable<K>::Row BasicTable<K>::Insert(K key) {
  SHOAL_CHECK(size_ < kAbsent / 2);
  const auto row = static_cast<Row>(size_++);
  if (row >> slab_shift_ == slabs_.size())
    starts_.push_back(slabs_.emplace_back(NewSlab(stride_ << slab_shift_, SlabUse::kRows)).get());
  if (row % 64 == 0) {
    changed_.push_back(0);
    inserted_.push_back(0);
  }
  inserted_[row / 64] |= BitOf(row);
  std::memcpy(Start(row), &key, sizeof key);
  if (size_ > index_.capacity()) {
    GrowIndex();
  } else {
    index_.Add(HashOf(key), row);
  }
  return row;
}

template <typename K>
void BasicTable<K>::Erase(Row row) {
  if (IsPinned(row)) CopyPinned(row);
  if ((inserted_[row / 64] & BitOf(row)) == 0) AddKey(KeyAt(row), erased_);
  index_.Remove(HashOf(KeyAt(row)), row);
  const auto last = static_cast<Row>(--size_);
  if (row != last) {
    index_.Remove(HashOf(KeyAt(last)), last);
    index_.Add(HashOf(KeyAt(last)), row);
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
void BasicTable<K>::EraseKey(K key) {
  if (const Row row = Find(key); row != kAbsent) Erase(row);
}

template <typename K>
void BasicTable<K>::GrowIndex() {
  constexpr Row kAhead = 16;
  index_ = RowIndex(size_);
  for (Row row = 0; row < size_; ++row) {
    if (row + 2 * kAhead < size_) {
      __builtin_prefetch(Start(row + 2 * kAhead));
      index_.Prefetch(HashOf(KeyAt(row + kAhead)));
    }
    index_.Add(HashOf(KeyAt(row)), row);
  }
}

template <typename K>
void BasicTable<K>::Pin(SnapshotKind kind) {
  Unpin();
  pinned_ = std::exchange(changed_, std::vector<uint64_t>(changed_.size()));
  std::ranges::fill(inserted_, 0);
  pinned_erased_.Swap(&erased_);
  if (kind == SnapshotKind::kIncrement) return;
  pinned_erased_.Clear();
  std::ranges::fill(pinned_, UINT64_MAX);
  if (size_ % 64 != 0) pinned_.back() >>= 64 - size_ % 64;
}

template <typename K>
void BasicTable<K>::Unpin() {
  pinned_ = std::vector<uint64_t>();
  pin_cursor_ = 0;
  PackedKeys().Swap(&pinned_erased_);
  pinned_copies_.clear();
}

template <typename K>
bool BasicTable<K>::TakePinned(size_t floats, PackedKeys& erased, pb::Rows& out) {
  const size_t rows = 1 + floats / floats_per_row();
  erased.Clear();
  out.Clear();
  MoveTail(rows * kKeyWords, pinned_erased_, erased);
  if (!erased.empty()) return true;
  if (!pinned_copies_.empty()) {
    out.MergeFrom(pinned_copies_.back());
    pinned_copies_.pop_back();
  }
  while (std::cmp_less(out.keys_size(), rows * kKeyWords) && pin_cursor_ < pinned_.size()) {
    if (const uint64_t bits = pinned_[pin_cursor_]; bits != 0) {
      MovePinned(pin_cursor_ * 64 + std::countr_zero(bits), out);
    } else {
      ++pin_cursor_;
    }
  }
  if (out.keys().empty()) Unpin();
  return !out.keys().empty();
}

template <typename K>
void BasicTable<K>::Load(const PackedKeys& erased, const PackedKeys& keys, const void* values) {
  for (const K key : KeysFrom<K>(erased)) EraseKey(key);
  const std::vector<K> loaded = KeysFrom<K>(keys);
  const size_t bytes = floats_per_row() * sizeof(float);
  FindEach(loaded, [&](size_t i, Row row) {
    std::memcpy(Write(row == kAbsent ? Insert(loaded[i]) : row),
                static_cast<const char*>(values) + i * bytes, bytes);
  });
}

template <typename K>
void BasicTable<K>::CopyPinned(Row row) {
  const size_t rows = size_t{1} << slab_shift_;
  if (pinned_copies_.empty() || std::cmp_equal(pinned_copies_.back().keys_size(), rows * kKeyWords))
    pinned_copies_.emplace_back().mutable_values()->Reserve(
        static_cast<int>(rows * floats_per_row()));
  MovePinned(row, pinned_copies_.back());
}

template <typename K>
void BasicTable<K>::MovePinned(Row row, pb::Rows& to) {
  pinned_[row / 64] &= ~BitOf(row);
  AddKey(KeyAt(row), *to.mutable_keys());
  Append(std::span(Read(row), floats_per_row()), *to.mutable_values());
}

template class BasicTable<Key>;
template class BasicTable<Id>;

}  // namespace shoal

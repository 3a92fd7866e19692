#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "lib/rows/keys.h"
#include "lib/rows/row_index.h"
#include "lib/rows/slab.h"
#include "proto/model.pb.h"

namespace shoal {

// What a snapshot holds.
enum class SnapshotKind {
  kBase,       // All that a checkpoint keeps.
  kIncrement,  // Of the rows, only what has changed since the last snapshot or load.
  kCopy,       // Also what a checkpoint leaves out, since another ps is to carry on from it.
};

// The row store, under both tasks' tables and programs' variables. It keeps a row of floats for
// each key, and no two keys share one. Not thread-safe.
//
// Rows sit side by side in slabs, and move only to fill the gap that Erase() leaves; an index finds
// them. The table knows which rows have changed, and can pin them: it then yields their values as
// of that moment, little by little, while writes go on. Only a pinned row that is overwritten first
// is ever copied.
template <typename K>
class BasicTable {
 public:
  using Row = RowIndex::Row;
  static constexpr Row kAbsent = RowIndex::kAbsent;

  explicit BasicTable(size_t floats_per_row, size_t largest_slab_bytes = 256 << 10);

  size_t size() const { return size_; }
  size_t floats_per_row() const { return stride_ - kKeyFloats; }
  size_t MemoryBytes() const;

  Row Find(K key) const;

  // The key's values, or null if it is absent.
  const float* Lookup(K key) const {
    const Row row = Find(key);
    return row == kAbsent ? nullptr : Read(row);
  }

  // Calls visit(position, row) for each key, while the memory of the next ones is on its way.
  // `visit` may insert its key, if they are distinct, but must not erase.
  enum class Intent { kRead, kWrite };
  template <Intent kIntent = Intent::kRead, typename Visit>
  void FindEach(std::span<const K> keys, Visit visit) const;

  // The same, to write, where `earlier` has what FindEach() once gave for each key. That spares the
  // index for the rows that have stayed where they were.
  template <typename Visit>
  void FindEachAgain(std::span<const K> keys, std::span<const Row> earlier, Visit visit) const;

  // For a key that is absent. The row's values are yet to be written.
  Row Insert(K key);

  // The last row takes the erased row's number.
  void Erase(Row row);
  // Does nothing if the key is absent.
  void EraseKey(K key);

  // Evicts each row for which goes(row) holds. It runs backwards, so that the row which fills a gap
  // has been looked at already.
  template <typename Goes>
  void EraseIf(Goes goes) {
    for (auto row = static_cast<Row>(size_); row-- > 0;) {
      if (goes(row)) Erase(row);
    }
  }

  K KeyAt(Row row) const {
    K key{};
    std::memcpy(static_cast<void*>(&key), Start(row), sizeof key);
    return key;
  }
  const float* Read(Row row) const { return Start(row) + kKeyFloats; }
  float* Write(Row row) {
    changed_[row / 64] |= BitOf(row);
    if (IsPinned(row)) CopyPinned(row);
    return Start(row) + kKeyFloats;
  }

  // Pins the rows that such a snapshot holds. From now on nothing counts as changed.
  void Pin(SnapshotKind kind);
  void Unpin();

  // Replaces `erased` and `out` with the next chunk of what is pinned, which has about `floats`
  // values. All erased keys come before any row. False once there is nothing left.
  bool TakePinned(size_t floats, PackedKeys& erased, pb::Rows& out);

  // Takes in such a chunk. `values` must have a row for each of `keys`.
  void Load(const PackedKeys& erased, const PackedKeys& keys, const void* values);

 private:
  static constexpr size_t kKeyFloats = sizeof(K) / sizeof(float);
  static constexpr size_t kKeyWords = sizeof(K) / 8;

  static uint64_t HashOf(K key) { return Mix(Folded(key)); }
  static uint64_t BitOf(Row row) { return uint64_t{1} << (row % 64); }
  float* Start(Row row) const {
    return &starts_[row >> slab_shift_][(row & ((1U << slab_shift_) - 1)) * stride_];
  }
  bool IsPinned(Row row) const {
    return row / 64 < pinned_.size() && (pinned_[row / 64] & BitOf(row)) != 0;
  }

  // How many keys ahead memory is fetched.
  static constexpr size_t kLead = 16;

  template <Intent kIntent>
  [[gnu::always_inline]] void Prefetch(Row row) const {
    const size_t last = std::min<size_t>(stride_, 48) - 1;  // At most three lines are fetched.
    const float* start = Start(row);
    __builtin_prefetch(start);
    __builtin_prefetch(start + last / 2);
    __builtin_prefetch(start + last);
    if (kIntent == Intent::kWrite) __builtin_prefetch(&changed_[row / 64]);
  }

  void GrowIndex();
  // Keeps the values of a pinned row that is about to change.
  void CopyPinned(Row row);
  // Appends a pinned row to `to`, and unpins it.
  void MovePinned(Row row, pb::Rows& to);

  size_t stride_;
  int slab_shift_;
  size_t size_ = 0;
  std::vector<Slab> slabs_;
  std::vector<float*> starts_;  // Of the slabs, in a third of the cache that those take.
  RowIndex index_;

  // One bit for each row.
  std::vector<uint64_t> changed_;
  std::vector<uint64_t> inserted_;
  std::vector<uint64_t> pinned_;
  // Only keys that the last pin had, so that ids which come and go between two cost nothing.
  PackedKeys erased_;
  PackedKeys pinned_erased_;
  size_t pin_cursor_ = 0;
  std::vector<pb::Rows> pinned_copies_;  // In small pieces, since growing one would double it.
};

// Each key passes three stages: its bucket is fetched, then its likely row, and then it is checked.
// Whether a key is there is a coin toss to the branch predictor, so an absent one looks at row 0.
template <typename K>
template <typename BasicTable<K>::Intent kIntent, typename Visit>
void BasicTable<K>::FindEach(std::span<const K> keys, Visit visit) const {
  if (size_ == 0) {
    for (size_t i = 0; i < keys.size(); ++i) visit(i, kAbsent);
    return;
  }
  const auto or_first = [](Row row) { return row & -static_cast<Row>(row != kAbsent); };
  std::array<uint64_t, kLead> hashes{};
  std::array<Row, kLead> guesses{};
  for (size_t next = 0; next < keys.size() + 2 * kLead; ++next) {
    const Row guess = guesses[next % kLead];
    if (next - kLead < keys.size())
      Prefetch<kIntent>(or_first(guesses[next % kLead] = index_.Guess(hashes[next % kLead])));
    if (next < keys.size()) index_.Prefetch(hashes[next % kLead] = HashOf(keys[next]));
    if (next < 2 * kLead) continue;
    const size_t i = next - 2 * kLead;
    const bool is_right = int{KeyAt(or_first(guess)) == keys[i]} + int{guess == kAbsent} != 0;
    visit(i, is_right ? guess : Find(keys[i]));
  }
}

template <typename K>
template <typename Visit>
void BasicTable<K>::FindEachAgain(std::span<const K> keys, std::span<const Row> earlier,
                                  Visit visit) const {
  if (size_ == 0) return FindEach(keys, visit);
  for (size_t next = 0; next < keys.size() + kLead; ++next) {
    if (next < keys.size()) {
      // Without a branch, it fetches the row if there was one and otherwise the key's bucket.
      const uint64_t if_there = -static_cast<uint64_t>(earlier[next] < size_);
      Prefetch<Intent::kWrite>(earlier[next] & if_there);
      index_.Prefetch(HashOf(keys[next]) & ~if_there);
    }
    if (next < kLead) continue;
    const size_t i = next - kLead;
    visit(i, earlier[i] < size_ && KeyAt(earlier[i]) == keys[i] ? earlier[i] : Find(keys[i]));
  }
}

using Table = BasicTable<Key>;
using WideTable = BasicTable<Id>;

}  // namespace shoal

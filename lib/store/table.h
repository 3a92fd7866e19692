#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "lib/core/ids.h"
#include "lib/core/variable_shape.h"
#include "lib/store/slab.h"
#include "proto/model.pb.h"

namespace shoal {

// A row of floats for each key, with no two keys sharing one.
//
// Rows sit side by side in slabs, and move only to fill the gap that Erase() leaves; an
// open-addressing index finds them. The table knows which rows have changed, and can pin them: it
// then yields their values as of that moment, little by little, while writes go on. Only a pinned
// row that is overwritten first is ever copied.
template <typename K>
class BasicTable {
 public:
  using Row = uint32_t;
  static constexpr Row kAbsent = UINT32_MAX;

  explicit BasicTable(size_t floats_per_row, size_t largest_slab_bytes = 256 << 10);

  size_t size() const { return size_; }
  size_t floats_per_row() const { return stride_ - kKeyFloats; }
  size_t MemoryBytes() const;

  // Looks up many keys at once, so that their cache misses overlap.
  void Find(std::span<const K> keys, std::vector<Row>& rows) const;
  Row Find(K key) const;

  // For a key that is absent. The row's values are yet to be written.
  Row Insert(K key);

  // The last row takes its number.
  void Erase(Row row);

  K KeyAt(Row row) const {
    K key{};
    std::memcpy(static_cast<void*>(&key), Start(row), sizeof key);
    return key;
  }
  const float* Read(Row row) const { return Start(row) + kKeyFloats; }
  float* Write(Row row) {
    changed_[row / 64] |= BitOf(row);
    if (IsPinned(row)) Release(row, rescued_);
    return Start(row) + kKeyFloats;
  }

  // Pins all rows, or what has changed since the last pin. From now on nothing counts as changed.
  enum class Scope { kAll, kChanged };
  void Pin(Scope scope);
  void Unpin();

  // Replaces the two with some of what is pinned, about `rows` rows. All erased keys come before
  // any row. A key takes as many elements as it needs. False once there is nothing.
  bool TakePinned(size_t rows, Halves& erased, pb::Rows& out);

  // The reverse. `values` has a row for each of `keys`.
  void Load(const Halves& erased, const Halves& keys, const void* values);

 private:
  static constexpr size_t kKeyFloats = sizeof(K) / sizeof(float);
  static constexpr size_t kKeyHalves = sizeof(K) / 8;

  // The hash is kept, so that a probe seldom touches a wrong row and growth touches none.
  struct Slot {
    uint32_t hash = 0;
    Row row = kAbsent;
  };

  static uint32_t HashOf(Key key) { return static_cast<uint32_t>(Mix(key)); }
  static uint32_t HashOf(Id id) { return HashOf(Folded(id)); }
  static uint64_t BitOf(Row row) { return uint64_t{1} << (row % 64); }
  float* Start(Row row) const {
    return &slabs_[row >> slab_shift_][(row & ((1U << slab_shift_) - 1)) * stride_];
  }
  bool IsPinned(Row row) const {
    return row / 64 < pinned_.size() && (pinned_[row / 64] & BitOf(row)) != 0;
  }

  // The first slot from `position` on that is empty or has this hash, and that is empty or has
  // this key.
  size_t Probe(size_t position, uint32_t hash) const;
  size_t PositionOf(K key, size_t position) const;
  void Place(Slot slot);
  void Unplace(size_t position);
  void Release(Row row, pb::Rows& to);

  size_t stride_;
  int slab_shift_;
  size_t size_ = 0;
  std::vector<Slab> slabs_;
  std::vector<Slot> index_;

  // One bit for each row.
  std::vector<uint64_t> changed_;
  std::vector<uint64_t> inserted_;
  std::vector<uint64_t> pinned_;
  // Only keys that the last pin had, so that ids which come and go between two cost nothing.
  Halves erased_;
  Halves pinned_erased_;
  size_t pin_cursor_ = 0;
  pb::Rows rescued_;
};

using Table = BasicTable<Key>;
using WideTable = BasicTable<Id>;

}  // namespace shoal

#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "lib/core/ids.h"
#include "lib/store/slab.h"
#include "proto/model.pb.h"

namespace shoal {

// A row of floats for each key, with no two keys sharing one.
//
// Rows sit in slabs and never move; an open-addressing index finds them. The table knows which
// rows have changed, and can pin them: it then yields their values as of that moment, little by
// little, while writes go on. Only a pinned row that is overwritten first is ever copied.
class Table {
 public:
  using Row = uint32_t;
  static constexpr Row kAbsent = UINT32_MAX;

  explicit Table(size_t floats_per_row);

  size_t size() const { return size_; }
  size_t MemoryBytes() const;

  // Looks up many keys at once, so that their cache misses overlap.
  void Find(std::span<const Key> keys, std::vector<Row>& rows) const;

  // For a key that is absent. The row's values are yet to be written.
  Row Insert(Key key);

  Key KeyAt(Row row) const {
    Key key = 0;
    std::memcpy(&key, Start(row), sizeof key);
    return key;
  }
  const float* Read(Row row) const { return Start(row) + kKeyFloats; }
  float* Write(Row row) {
    const uint64_t bit = uint64_t{1} << (row % 64);
    changed_[row / 64] |= bit;
    if (row / 64 < pinned_.size() && (pinned_[row / 64] & bit) != 0) Release(row, rescued_);
    return Start(row) + kKeyFloats;
  }

  // Pins all rows, or those changed since the last pin. From now on no row counts as changed.
  enum class Scope { kAll, kChanged };
  void Pin(Scope scope);
  void Unpin();

  // Replaces `out` with some pinned rows, about `rows` of them. False once there are none.
  bool TakePinned(size_t rows, pb::Rows& out);

 private:
  static constexpr size_t kKeyFloats = sizeof(Key) / sizeof(float);
  static constexpr size_t kSlabRows = 512;

  // The hash is kept, so that a probe seldom touches a wrong row and growth touches none.
  struct Slot {
    uint32_t hash = 0;
    Row row = kAbsent;
  };

  static uint32_t HashOf(Key key) { return static_cast<uint32_t>(Mix(key)); }
  float* Start(Row row) const { return &slabs_[row / kSlabRows][row % kSlabRows * stride_]; }

  // The first slot from `position` on that is empty or has this hash.
  size_t Probe(size_t position, uint32_t hash) const;
  void Place(Slot slot);
  void Release(Row row, pb::Rows& to);

  size_t stride_;
  size_t size_ = 0;
  std::vector<Slab> slabs_;
  std::vector<Slot> index_;

  // One bit for each row.
  std::vector<uint64_t> changed_;
  std::vector<uint64_t> pinned_;
  size_t pin_cursor_ = 0;
  pb::Rows rescued_;
};

}  // namespace shoal

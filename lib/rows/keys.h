#pragma once

#include <google/protobuf/repeated_field.h>

#include <cstdint>

#include "lib/base/ids.h"
#include "shoal/tensor.h"

// A row's key is either a 64-bit Key or a 128-bit Id.
namespace shoal {

// The 64 bits by which a key is hashed, placed and admitted. Stored rows depend on this function.
constexpr Key Folded(Key key) { return key; }
constexpr Key Folded(Id id) { return Mix(id.high) ^ static_cast<Key>(id.low); }

// Keys as messages hold them: one word for a Key, and two for an Id, with the high word first.
using PackedKeys = google::protobuf::RepeatedField<uint64_t>;

inline int CountIds(const PackedKeys& keys) { return keys.size() / 2; }
inline Id IdAt(const PackedKeys& keys, int index) {
  return {static_cast<int64_t>(keys[2 * index]), static_cast<int64_t>(keys[2 * index + 1])};
}
inline void AddId(Id id, PackedKeys& keys) {
  keys.Add(id.high);
  keys.Add(id.low);
}

}  // namespace shoal

#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "lib/core/ids.h"

namespace shoal {

// The keys of some features, side by side.
struct KeyLists {
  std::span<const Key> keys;
  // Both are empty if each feature has one key that weighs 1, as most do. Otherwise: where each
  // feature's keys end, and each key's weight.
  std::span<const uint32_t> ends;
  std::span<const float> weights;
};

// A view of records as a model takes them, each array record by record.
struct Batch {
  int size() const { return static_cast<int>(labels.size()); }

  std::span<const float> labels;
  std::span<const float> numerics;
  KeyLists ids;
  std::span<const float> weights;
};

class Records {
 public:
  Records(size_t numerics_each, size_t features_each)
      : numerics_each_(numerics_each), features_each_(features_each) {}

  size_t size() const { return labels_.size(); }
  Batch batch() const { return {labels_, numerics_, {keys_, ends_, key_weights_}, weights_}; }

  void Reserve(size_t records);
  void Clear();

  // Returns its numbers, for the caller to fill in.
  std::span<float> Add(float label, float weight, const KeyLists& ids);
  void AddFrom(const Records& other, size_t record);

 private:
  // `ids.ends` count from `first`.
  void AddIds(const KeyLists& ids, uint32_t first);

  size_t numerics_each_;
  size_t features_each_;
  std::vector<float> labels_;
  std::vector<float> weights_;
  std::vector<float> numerics_;
  std::vector<Key> keys_;
  std::vector<uint32_t> ends_;
  std::vector<float> key_weights_;
};

}  // namespace shoal

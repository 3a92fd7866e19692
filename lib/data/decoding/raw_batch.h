#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "shoal/model.h"

namespace shoal {

// By key: the values of the segments' columns, and the ids of a retrieval job's candidates.
using TagNames = std::map<Key, std::string>;

// A view of a record, as far as it can be decoded without statistics.
struct RawRecord {
  std::span<const float> labels;
  // Beside the labels, if any is multiclass: for such a one, a hash of its id.
  std::span<const Key> class_keys;
  float weight = 1;
  std::span<const double> numbers;  // One for each numeric feature. NaN is missing.
  KeyLists ids;
  std::span<const Key> tags;  // For each of Features::TagColumns(). The first is 0 for no value.
};

// Consecutive records. Each array goes record by record.
struct RawBatch {
  enum class State : uint8_t {
    kGood,
    kBad,
    kUnlabelled  // And the spec says to leave it out.
  };
  struct Widths {
    uint32_t labels = 0;
    uint32_t numbers = 0;
    uint32_t keys = 0;  // Unless there are lists.
    uint32_t tags = 0;
  };
  struct Start {
    uint32_t key;
    uint32_t end;
  };

  size_t size() const { return states.size(); }
  bool is_good(size_t record) const { return states[record] == State::kGood; }

  bool is_held_out(size_t record) const { return !held_out.empty() && held_out[record] != 0; }

  // Only a good one means anything.
  RawRecord operator[](size_t record) const {
    return {{labels.data() + record * widths.labels, widths.labels},
            class_keys.empty()
                ? std::span<const Key>()
                : std::span(class_keys).subspan(record * widths.labels, widths.labels),
            weights[record],
            {numbers.data() + record * widths.numbers, widths.numbers},
            IdsOf(record),
            {tags.data() + record * widths.tags, widths.tags}};
  }

  KeyLists IdsOf(size_t record) const {
    if (starts.empty()) return {.keys = {keys.data() + record * widths.keys, widths.keys}};
    const auto [from, to] = std::pair(starts[record], starts[record + 1]);
    return {{keys.data() + from.key, to.key - from.key},
            {ends.data() + from.end, to.end - from.end},
            {key_weights.data() + from.key, to.key - from.key}};
  }

  Widths widths;
  std::vector<State> states;
  std::vector<float> labels;
  std::vector<Key> class_keys;
  std::vector<float> weights;
  std::vector<double> numbers;
  std::vector<Key> keys;
  std::vector<Key> tags;
  TagNames tag_names;
  std::vector<uint8_t> held_out;  // By spec.data.holdout. Empty without it.

  // These three are empty if each feature has one key that weighs 1.
  std::vector<Start> starts;   // Of each record in `keys` and `ends`, and then their sizes.
  std::vector<uint32_t> ends;  // Each counts from its record's first key.
  std::vector<float> key_weights;

  // By bad record: its place, column and value, and what is wrong. A copy of the data has none.
  std::map<size_t, std::string> flaws;
};

}  // namespace shoal

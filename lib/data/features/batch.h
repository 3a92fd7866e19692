#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "shoal/model.h"

namespace shoal {

// Calls visit(key's place, its weight) for each key of a list, which is one feature of one record.
template <typename Visit>
void ForEachKeyIn(const KeyLists& ids, size_t list, Visit visit) {
  if (ids.ends.empty()) return visit(list, 1.0F);
  for (size_t key = list == 0 ? 0 : ids.ends[list - 1]; key < ids.ends[list]; ++key)
    visit(key, ids.weights[key]);
}

// Records as a model takes them, and their tags.
class Records {
 public:
  Records(size_t numerics_each, size_t features_each, size_t labels_each = 1)
      : numerics_each_(numerics_each), features_each_(features_each), labels_each_(labels_each) {}

  size_t size() const { return weights_.size(); }
  Batch batch() const { return {labels_, numerics_, {keys_, ends_, key_weights_}, weights_}; }

  // As in RawRecord, record by record.
  std::span<const Key> tags() const { return tags_; }
  std::span<const Key> TagsOf(size_t record) const {
    const size_t each = tags_.empty() ? 0 : tags_.size() / size();
    return std::span(tags_).subspan(record * each, each);
  }
  std::span<float> mutable_labels() { return labels_; }

  void Reserve(size_t records);
  void Clear();

  // Returns its numbers, for the caller to fill in.
  std::span<float> Add(std::span<const float> labels, float weight, const KeyLists& ids,
                       std::span<const Key> tags = {});
  void AddFrom(const Records& other, size_t record);
  void Prefetch(size_t record) const;

 private:
  // `ids.ends` count from `first`.
  void AddIds(const KeyLists& ids, uint32_t first);

  size_t numerics_each_;
  size_t features_each_;
  size_t labels_each_;
  std::vector<float> labels_;
  std::vector<float> weights_;
  std::vector<float> numerics_;
  std::vector<Key> keys_;
  std::vector<uint32_t> ends_;
  std::vector<float> key_weights_;
  std::vector<Key> tags_;
};

}  // namespace shoal

#include "lib/data/features/batch.h"

#include <algorithm>

namespace shoal {
namespace {

// By the values and never by how a file wrote them, so that every format gives the same bits.
bool HasOneKeyEach(const KeyLists& ids, uint32_t first) {
  uint32_t end = first;
  return std::ranges::all_of(ids.ends, [&](uint32_t actual) { return actual == ++end; }) &&
         std::ranges::all_of(ids.weights, [](float weight) { return weight == 1; });
}

}  // namespace

void Records::Reserve(size_t records) {
  numerics_.reserve(records * numerics_each_);
  keys_.reserve(records * features_each_);
}

void Records::Clear() {
  for (std::vector<float>* values : {&labels_, &weights_, &numerics_, &key_weights_})
    values->clear();
  keys_.clear();
  ends_.clear();
  tags_.clear();
}

std::span<float> Records::Add(std::span<const float> labels, float weight, const KeyLists& ids,
                              std::span<const Key> tags) {
  AddIds(ids, 0);
  for (const Key tag : tags) tags_.push_back(tag);
  for (const float label : labels) labels_.push_back(label);
  weights_.push_back(weight);
  numerics_.resize(numerics_.size() + numerics_each_);
  return std::span(numerics_).last(numerics_each_);
}

void Records::AddFrom(const Records& other, size_t record) {
  const KeyLists all = other.batch().ids;
  if (all.ends.empty()) {
    AddIds({.keys = all.keys.subspan(record * features_each_, features_each_)}, 0);
  } else {
    const std::span<const uint32_t> ends =
        all.ends.subspan(record * features_each_, features_each_);
    const uint32_t first = record == 0 ? 0 : all.ends[record * features_each_ - 1];
    AddIds({all.keys.subspan(first, ends.back() - first), ends,
            all.weights.subspan(first, ends.back() - first)},
           first);
  }
  for (size_t i = 0; i < labels_each_; ++i)
    labels_.push_back(other.labels_[record * labels_each_ + i]);
  weights_.push_back(other.weights_[record]);
  for (const Key tag : other.TagsOf(record)) tags_.push_back(tag);
  const auto numerics = std::span(other.numerics_).subspan(record * numerics_each_, numerics_each_);
  numerics_.insert(numerics_.end(), numerics.begin(), numerics.end());
}

void Records::Prefetch(size_t record) const {
  constexpr size_t kKeysInLine = 8;
  __builtin_prefetch(labels_.data() + record * labels_each_);
  __builtin_prefetch(weights_.data() + record);
  __builtin_prefetch(numerics_.data() + record * numerics_each_);
  __builtin_prefetch(numerics_.data() + (record + 1) * numerics_each_);
  if (!ends_.empty()) return;
  for (size_t key = 0; key < features_each_; key += kKeysInLine)
    __builtin_prefetch(keys_.data() + record * features_each_ + key);
  __builtin_prefetch(keys_.data() + (record + 1) * features_each_);
}

void Records::AddIds(const KeyLists& ids, uint32_t first) {
  const auto before = static_cast<uint32_t>(keys_.size());
  keys_.insert(keys_.end(), ids.keys.begin(), ids.keys.end());
  const bool simple = HasOneKeyEach(ids, first);
  if (simple && ends_.empty()) return;
  // Until now there was no need for these.
  const auto simple_keys = static_cast<uint32_t>(simple ? keys_.size() : before);
  for (auto key = static_cast<uint32_t>(key_weights_.size()); key < simple_keys; ++key) {
    ends_.push_back(key + 1);
    key_weights_.push_back(1);
  }
  if (simple) return;
  for (const uint32_t end : ids.ends) ends_.push_back(before + end - first);
  key_weights_.insert(key_weights_.end(), ids.weights.begin(), ids.weights.end());
}

}  // namespace shoal

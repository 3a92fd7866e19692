#include "lib/data/features/value_scaler.h"

namespace shoal {

ValueScaler::ValueScaler(const pb::SparseScales& scales, size_t fields) {
  for (const pb::ValueScale& stored : scales.indices()) {
    Index& index = indices_[stored.key()] = {Scale::Of(stored)};
    if (!index.scale.is_centred()) continue;
    index.centred = static_cast<int>(centred_.size());
    centred_.push_back({stored.key(), index.scale.Apply(0)});
  }
  for (const pb::ValueScale& field : scales.fields()) fields_.push_back(Scale::Of(field));
  fields_.resize(fields);
}

KeyLists ValueScaler::Apply(const KeyLists& record) {
  ++records_;
  scaled_.resize(record.keys.size());
  for (size_t field = 0, i = 0; field < record.ends.size(); ++field) {
    for (; i < record.ends[field]; ++i)
      scaled_[i] = Scaled(field, record.keys[i], record.weights[i]);
  }
  keys_.clear();
  weights_.clear();
  for (const Centred& index : centred_) {
    if (index.last_record == records_) continue;
    keys_.push_back(index.key);
    weights_.push_back(index.if_absent);
  }
  if (keys_.empty()) return {record.keys, record.ends, scaled_};

  ends_.assign(record.ends.begin(), record.ends.end());
  for (uint32_t& end : ends_) end += static_cast<uint32_t>(keys_.size());
  keys_.insert(keys_.end(), record.keys.begin(), record.keys.end());
  weights_.insert(weights_.end(), scaled_.begin(), scaled_.end());
  return {keys_, ends_, weights_};
}

float ValueScaler::Scaled(size_t field, Key key, float value) {
  const auto found = indices_.find(key);
  if (found == indices_.end()) return value == 1 ? 1 : fields_[field].Apply(value);
  const Index& index = found->second;
  if (index.centred >= 0) centred_[index.centred].last_record = records_;
  return index.scale.Apply(value);
}

}  // namespace shoal

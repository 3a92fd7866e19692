#include "lib/data/features/transformer.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "lib/base/repeated.h"

namespace shoal {
namespace {

// Most such columns are small counts, and a logarithm costs as much as the rest of a field.
float SignedLog1p(double number) {
  static const auto small = [] {
    std::array<float, 4096> table{};
    for (size_t i = 0; i < table.size(); ++i) table[i] = std::log1p(static_cast<float>(i));
    return table;
  }();
  // A missing one becomes 0 without a branch.
  const auto bits = std::bit_cast<uint64_t>(number);
  number = std::bit_cast<double>(bits & (static_cast<uint64_t>(std::isnan(number)) - 1));
  if (number >= 0 && number < small.size()) {
    if (const auto whole = static_cast<int>(number); whole == number) return small[whole];
  }
  const auto value = static_cast<float>(number);
  return std::copysign(std::log1p(std::abs(value)), value);
}

}  // namespace

pb::Statistics::Classes ClassesOf(const pb::Statistics& statistics, size_t label) {
  const auto own = statistics.head_classes().find(static_cast<int>(label));
  if (own != statistics.head_classes().end()) return own->second;
  pb::Statistics::Classes classes;
  *classes.mutable_names() = statistics.classes();
  *classes.mutable_shares() = statistics.class_shares();
  return classes;
}

Transformer::Transformer(const Features& features, const pb::Statistics& statistics)
    : dense_inputs_(features.dense_inputs()),
      keyed_inputs_(features.keyed_inputs(statistics)),
      is_sparse_(features.is_sparse()),
      key_order_(View(statistics.id_order())),
      labels_(features.labels()) {
  if (ScalesValues(statistics)) scaler_.emplace(statistics.sparse_scales(), keyed_inputs_);
  for (size_t label = 0; label < labels_.size(); ++label) {
    const pb::Statistics::Classes classes = ClassesOf(statistics, label);
    for (int i = 0; i < classes.names_size(); ++i)
      class_numbers_[{label, KeyOfClass(classes.names(i), features.rules())}] =
          static_cast<float>(i);
  }
  for (const int head : statistics.zero_without_given())
    zero_without_given_.emplace_back(head, features.label_columns()[head].given);
  for (int i = 0; i < std::ssize(features.numerics()); ++i) {
    const Features::Numeric& numeric = features.numerics()[i];
    const pb::FeatureSpec& spec = *numeric.spec;
    if (!numeric.is_bucketed()) {
      dense_.push_back({i, spec.transform(), statistics.means(i), statistics.deviations(i),
                        BoundsOf(statistics, i)});
      continue;
    }
    bucketed_.push_back({BucketsOf(features, statistics, i), i});
  }
  dense_ = InOrder(std::move(dense_), View(statistics.number_order()));
}

void Transformer::Add(const RawRecord& record, Records& records) {
  float* out =
      records.Add(LabelsOf(record), record.weight, key_order_.Apply(IdsOf(record)), record.tags)
          .data();
  const std::span<const double> numbers = record.numbers;
  for (const Dense& feature : dense_) {
    const double number = numbers[feature.number];
    if (feature.transform == pb::FeatureSpec::log1p) {
      *out++ = SignedLog1p(number);
    } else if (std::isnan(number)) {
      *out++ = 0;
    } else if (feature.transform == pb::FeatureSpec::standardize) {
      *out++ =
          static_cast<float>((feature.bounds.Apply(number) - feature.mean) / feature.deviation);
    } else {
      *out++ = static_cast<float>(number);
    }
  }
}

std::span<const float> Transformer::LabelsOf(const RawRecord& record) {
  if (record.class_keys.empty() && zero_without_given_.empty()) return record.labels;
  std::ranges::copy(record.labels, labels_.begin());
  for (size_t label = 0; label < record.class_keys.size(); ++label) {
    if (const Key key = record.class_keys[label]; key != 0)
      labels_[label] = class_numbers_[{label, key}];
  }
  for (const auto& [head, given] : zero_without_given_) {
    if (labels_[given] == 0) labels_[head] = 0;
  }
  return labels_;
}

KeyLists Transformer::IdsOf(const RawRecord& record) {
  const KeyLists& own = record.ids;
  if (is_sparse_) return FieldsOf(own);
  if (bucketed_.empty()) return own;

  keys_.assign(own.keys.begin(), own.keys.end());
  weights_.assign(own.weights.begin(), own.weights.end());
  ends_.assign(own.ends.begin(), own.ends.end());
  if (own.ends.empty()) {
    ends_.resize(keys_.size());
    std::iota(ends_.begin(), ends_.end(), 1);
  }
  for (const Bucketed& feature : bucketed_) {
    if (const double number = record.numbers[feature.number]; !std::isnan(number)) {
      const auto bucket =
          std::ranges::upper_bound(feature.boundaries, number) - feature.boundaries.begin();
      keys_.push_back(feature.KeyAt(bucket));
    }
    ends_.push_back(keys_.size());
  }
  weights_.resize(keys_.size(), 1);
  return {keys_, ends_, weights_};
}

// A field that training never met has nothing to add.
KeyLists Transformer::FieldsOf(const KeyLists& own) {
  ends_.assign(own.ends.begin(), own.ends.end());
  ends_.resize(keyed_inputs_, own.keys.size());
  const uint32_t known = ends_.empty() ? 0 : ends_.back();
  const KeyLists fields{own.keys.first(known), ends_, own.weights.first(known)};
  return scaler_ ? scaler_->Apply(fields) : fields;
}

}  // namespace shoal

#include "lib/data/sparse_values.h"

#include <algorithm>
#include <cmath>

#include "lib/data/outliers.h"

namespace shoal {
namespace {

// For values of which only the typical size is known.
pb::ValueScale ScaleOfSize(double size) {
  constexpr double kMostTimesTheSize = 20;
  pb::ValueScale scale;
  scale.set_scale(size);
  pb::Bounds& bounds = *scale.mutable_bounds();
  bounds.set_highest(kMostTimesTheSize * size);
  bounds.set_high_fence(bounds.highest());
  bounds.set_lowest(-bounds.highest());
  bounds.set_low_fence(bounds.lowest());
  return scale;
}

// Centring would make an absent index, which stands for 0, count as the mean. So it is done only
// where 0 does not occur, or is an outlier. Otherwise the root mean square of the values becomes 1.
pb::ValueScale ScaleOfIndex(Spread values, int64_t zeros) {
  values.Add(0, zeros);
  const auto [moments, bounds, has_outliers] = BulkOf(values, kOutlyingShareOfNumbers);
  if (moments.deviation() == 0) return ScaleOfSize(std::abs(moments.mean));
  pb::ValueScale scale;
  *scale.mutable_bounds() = bounds;
  double size = moments.deviation();
  if (zeros == 0 || bounds.lowest() > 0 || bounds.highest() < 0) {
    scale.set_center(RoundedFor(size, moments.mean));
  } else {
    const auto count = static_cast<double>(moments.count);
    size = std::hypot(size, moments.mean) * std::sqrt(count / (count - static_cast<double>(zeros)));
  }
  scale.set_scale(RoundedFor(size, size));
  return scale;
}

// By the median size, which a minority of indices in another unit cannot move far.
pb::ValueScale ScaleOfField(const Spread& values) {
  // A 1 stays as it is, so small counts must too.
  constexpr double kSmallCount = 4;
  const auto size_of = [](const Spread::Bin& bin) {
    return std::abs(bin.lowest + bin.highest) / 2;
  };
  std::vector<Spread::Bin> bins = values.Bins();
  std::ranges::sort(bins, {}, size_of);
  double median = 1;
  int64_t rank = values.Count() / 2;
  for (auto bin = bins.begin(); bin != bins.end() && rank >= 0; ++bin) {
    median = size_of(*bin);
    rank -= bin->moments.count;
  }
  return ScaleOfSize(1 < median && median <= kSmallCount ? 1 : median);
}

}  // namespace

void SparseValues::Add(const pb::RawRecord& record) {
  if (record.ends_size() > std::ssize(fields_)) fields_.resize(record.ends_size(), Spread(kBins));
  for (int field = 0, i = 0; field < record.ends_size(); ++field) {
    for (; i < static_cast<int>(record.ends(field)); ++i)
      Add(field, record.keys(i), record.key_weights(i));
  }
  ++records_;
  if (NoteOverflow()) Trim();
}

void SparseValues::Add(int field, Key key, float value) {
  auto found = indices_.find(key);
  if (found == indices_.end()) {
    if (value == 1 && too_many_) return;
    if (too_many_vary_) return fields_[field].Add(value);
    found = indices_.try_emplace(key, Index{field}).first;
  }
  Index& index = found->second;
  if (IsEverywhere(index)) ++index.streak;
  if (value == 1) {
    ++index.ones;
    return;
  }
  if (index.others.empty()) ++varying_;
  index.others.Add(value);
}

void SparseValues::Merge(const pb::SparseValues& other) {
  if (other.fields_size() > std::ssize(fields_)) fields_.resize(other.fields_size(), Spread(kBins));
  for (int i = 0; i < other.fields_size(); ++i) fields_[i].Merge(other.fields(i).magnitudes());
  for (int i = 0; i < other.keys_size(); ++i) {
    Index& index = indices_[other.keys(i)];
    if (IsEverywhere(index)) index.streak += other.key_records(i);
    index.ones += other.key_ones(i);
  }
  for (const pb::SparseValues::Index& varying : other.indices()) {
    Index& index = indices_[varying.key()];
    index.field = varying.field();
    if (index.others.empty()) ++varying_;
    index.others.Merge(varying.spread());
  }
  records_ += other.records();
  too_many_ = too_many_ || other.keys_overflowed();
  too_many_vary_ = too_many_vary_ || other.indices_overflowed();
  NoteOverflow();
  if (too_many_) Trim();
}

pb::SparseValues SparseValues::ToProto() const {
  pb::SparseValues values;
  values.set_records(records_);
  values.set_keys_overflowed(too_many_);
  values.set_indices_overflowed(too_many_vary_);
  for (const Spread& field : fields_) *values.add_fields()->mutable_magnitudes() = field.ToProto();
  for (const Key key : SortedKeys()) {
    const Index& index = indices_.at(key);
    values.add_keys(key);
    values.add_key_records(index.streak);
    values.add_key_ones(index.ones);
    if (index.others.empty()) continue;
    pb::SparseValues::Index& varying = *values.add_indices();
    varying.set_key(key);
    varying.set_field(index.field);
    *varying.mutable_spread() = index.others.ToProto();
  }
  return values;
}

bool SparseValues::NeedsScales() const {
  return varying_ > 0 || !std::ranges::all_of(fields_, &Spread::empty);
}

pb::SparseScales SparseValues::Scales() const {
  constexpr int64_t kFewestValues = 10;
  // Where ones go uncounted, an index's few other values may well be outliers among them.
  const int64_t fewest = std::max(kFewestValues, too_many_ ? records_ / 1000 : 0);
  pb::SparseScales scales;
  std::vector<Spread> fields = fields_;
  for (const Key key : SortedKeys()) {
    const Index& index = indices_.at(key);
    if (index.others.empty()) continue;
    const int64_t count = index.others.Count() + index.ones;
    if (count < fewest && !IsEverywhere(index)) {
      fields[index.field].Merge(index.others.ToProto());
      continue;
    }
    Spread values = index.others;
    values.Add(1, index.ones);
    const int64_t zeros = IsEverywhere(index) ? 0 : std::max<int64_t>(1, records_ - count);
    (*scales.add_indices() = ScaleOfIndex(std::move(values), zeros)).set_key(key);
  }
  for (const Spread& field : fields) *scales.add_fields() = ScaleOfField(field);
  return scales;
}

bool SparseValues::NoteOverflow() {
  const std::pair before(too_many_, too_many_vary_);
  too_many_vary_ = too_many_vary_ || varying_ > kMostVaryingIndices;
  too_many_ = too_many_ || too_many_vary_ || std::ssize(indices_) > kMostIndices;
  return before != std::pair(too_many_, too_many_vary_);
}

void SparseValues::Trim() {
  for (const Key key : SortedKeys()) {
    Index& index = indices_.at(key);
    if (IsEverywhere(index)) continue;
    index.ones = 0;
    if (!index.others.empty()) {
      if (!too_many_vary_) continue;
      fields_[index.field].Merge(index.others.ToProto());
      --varying_;
    }
    indices_.erase(key);
  }
  indices_.rehash(0);
}

std::vector<Key> SparseValues::SortedKeys() const {
  std::vector<Key> keys;
  keys.reserve(indices_.size());
  for (const auto& [key, index] : indices_) keys.push_back(key);
  std::ranges::sort(keys);
  return keys;
}

}  // namespace shoal

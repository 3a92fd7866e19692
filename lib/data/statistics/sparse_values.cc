#include "lib/data/statistics/sparse_values.h"

#include <algorithm>
#include <cmath>

#include "lib/data/statistics/outliers.h"

namespace shoal {
namespace {

// Fewer say too little of an index's size.
constexpr int64_t kFewestValues = 10;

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

// One that most records have is standardized as a column would be. Centring any other would make
// sparse data dense, so the root mean square of its values becomes 1.
pb::ValueScale ScaleOfIndex(Spread values, int64_t zeros) {
  const bool is_in_most = values.Count() >= zeros;
  values.Add(0, zeros);
  const auto [moments, bounds, has_outliers] = BulkOf(values, kOutlyingShareOfNumbers);
  if (moments.deviation() == 0) return ScaleOfSize(std::abs(moments.mean));
  pb::ValueScale scale;
  *scale.mutable_bounds() = bounds;
  double size = moments.deviation();
  if (is_in_most) {
    scale.set_center(RoundedFor(size, moments.mean));
  } else {
    const auto count = static_cast<double>(moments.count);
    size = std::hypot(size, moments.mean) * std::sqrt(count / (count - static_cast<double>(zeros)));
  }
  scale.set_scale(RoundedFor(size, size));
  return scale;
}

double SizeOf(const Spread::Bin& bin) { return std::abs(bin.lowest + bin.highest) / 2; }

// A record with many uncommon indices of size 1 takes steps so large that it is learnt by heart.
// This makes them all smaller alike, much as normalizing each record would.
class UncommonIndices {
 public:
  // For an index whose root mean square is 1.
  void Add(int64_t values, pb::ValueScale& scale) {
    squares_ += static_cast<double>(values);
    scales_.push_back(&scale);
  }

  void Add(const Spread& values, pb::ValueScale& scale) {
    for (const Spread::Bin& bin : values.Bins()) {
      const double size = std::min(SizeOf(bin), scale.bounds().highest()) / scale.scale();
      squares_ += static_cast<double>(bin.moments.count) * size * size;
    }
    scales_.push_back(&scale);
  }

  void Shrink(int64_t records) {
    constexpr double kMostSquaresInARecord = 2;
    const double excess = squares_ / static_cast<double>(records) / kMostSquaresInARecord;
    for (pb::ValueScale* scale : scales_)
      scale->set_scale(scale->scale() * std::sqrt(std::max(1.0, excess)));
  }

 private:
  double squares_ = 0;
  std::vector<pb::ValueScale*> scales_;
};

// A minority of indices in another unit cannot move it far. It is 1 if there are no values.
double MedianSize(const Spread& values) {
  std::vector<Spread::Bin> bins = values.Bins();
  std::ranges::sort(bins, {}, SizeOf);
  int64_t rank = values.Count() / 2;
  for (const Spread::Bin& bin : bins) {
    rank -= bin.moments.count;
    if (rank < 0) return SizeOf(bin);
  }
  return 1;
}

}  // namespace

void SparseValues::Add(const KeyLists& record) {
  if (record.ends.size() > fields_.size()) fields_.resize(record.ends.size(), Spread(kBins));
  // The bins of thousands of indices do not fit in the cache.
  for (size_t i = 0; i < record.keys.size() && !too_many_vary_; ++i) {
    if (record.weights[i] == 1) continue;
    if (const auto found = indices_.find(record.keys[i]); found != indices_.end())
      found->second.others.Prefetch(record.weights[i]);
  }
  for (size_t field = 0, i = 0; field < record.ends.size(); ++field) {
    for (; i < record.ends[field]; ++i)
      Add(static_cast<int>(field), record.keys[i], record.weights[i]);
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
  for (int i = 0; i < other.fields_size(); ++i) fields_[i].Merge(other.fields(i).spread());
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
  for (const Spread& field : fields_) *values.add_fields()->mutable_spread() = field.ToProto();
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

bool SparseValues::AreAllOnes() const {
  return varying_ == 0 && std::ranges::all_of(fields_, &Spread::empty);
}

bool SparseValues::NeedsScales() const { return !AreAllOnes() && !IsNormalized(); }

// Sparse records that were brought to a length of about 1, as by TF-IDF, train well as they are,
// and the sizes of their values say how much each index matters.
bool SparseValues::IsNormalized() const {
  constexpr double kLeastSquaresInARecord = 0.25;
  constexpr double kLeastSize = 0.01;
  double squares = 0;
  int64_t sparse_less_dense = 0;
  const auto has_good_size = [&](const Spread& values) {
    double largest = 0;
    for (const auto& [lowest, highest, moments] : values.Bins()) {
      largest = std::max({largest, -lowest, highest});
      squares += moments.squared_deviations +
                 static_cast<double>(moments.count) * moments.mean * moments.mean;
    }
    return largest <= 1 && (largest >= kLeastSize || values.Count() < kFewestValues);
  };
  for (const Spread& field : fields_) {
    if (!has_good_size(field)) return false;
    sparse_less_dense += field.Count();
  }
  for (const Key key : SortedKeys()) {
    const Spread& values = indices_.at(key).others;
    if (!has_good_size(values)) return false;
    const int64_t count = values.Count();
    sparse_less_dense += 2 * count < records_ ? count : -count;
  }
  return sparse_less_dense > 0 && squares >= kLeastSquaresInARecord * static_cast<double>(records_);
}

pb::SparseScales SparseValues::Scales() const {
  constexpr double kSmallCount = 4;
  // Where ones go uncounted, an index's few other values may well be outliers among them.
  const int64_t fewest = std::max(kFewestValues, too_many_ ? records_ / 1000 : 0);
  pb::SparseScales scales;
  UncommonIndices uncommon;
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
    pb::ValueScale& scale = *scales.add_indices() = ScaleOfIndex(std::move(values), zeros);
    scale.set_key(key);
    if (count < records_ / 10) uncommon.Add(count, scale);
  }
  for (const Spread& field : fields) {
    // A 1 stays as it is, so small counts must too.
    const double median = MedianSize(field);
    const bool stays = 1 <= median && median <= kSmallCount;
    pb::ValueScale& scale = *scales.add_fields() = ScaleOfSize(stays ? 1 : median);
    if (!stays) uncommon.Add(field, scale);
  }
  uncommon.Shrink(records_);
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

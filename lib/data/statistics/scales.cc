#include "lib/data/statistics/scales.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "lib/data/statistics/outliers.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

void MergeEach(const google::protobuf::RepeatedPtrField<pb::Spread>& parts,
               std::vector<Spread>& wholes) {
  if (parts.size() > std::ssize(wholes)) wholes.resize(parts.size());
  for (int i = 0; i < parts.size(); ++i) wholes[i].Merge(parts[i]);
}

// A constant column gets the deviation 1.
void WriteNumber(const Spread& spread, int number, pb::Statistics& statistics) {
  const Bulk bulk = BulkOf(spread, kOutlyingShareOfNumbers);
  const double deviation = bulk.moments.deviation() > 0 ? bulk.moments.deviation() : 1;
  statistics.set_means(number, RoundedFor(deviation, bulk.moments.mean));
  statistics.set_deviations(number, RoundedFor(deviation, deviation));
  (*statistics.mutable_bounds())[number] = bulk.bounds;
}

// A constant label is its own unit. A head that is no regression has no spread.
void WriteLabel(const Spread& spread, int label, pb::Statistics& statistics) {
  if (spread.empty()) return statistics.add_label_scales()->set_scale(1);
  const auto [moments, bounds, has_outliers] = BulkOf(spread, kOutlyingShareOfLabels);
  double size = moments.deviation() > 0 ? moments.deviation() : std::abs(moments.mean);
  if (size < std::numeric_limits<float>::min()) size = 1;
  pb::LabelScale& scale = *statistics.add_label_scales();
  scale.set_scale(RoundedFor(size, size));
  if (has_outliers) {
    scale.set_lowest(bounds.lowest());
    scale.set_highest(bounds.highest());
  }
  SetMeanOfLabel(label, RoundedFor(size, moments.mean), statistics);
}

}  // namespace

void SetMeanOfLabel(int label, double mean, pb::Statistics& statistics) {
  label == 0 ? statistics.set_label_mean(mean) : statistics.set_more_label_means(label - 1, mean);
}

ScaleFinder::ScaleFinder(const Features& features) : numbers_(features.numerics().size()) {
  const pb::JobSpec& spec = features.spec();
  for (int i = 0; i < std::ssize(numbers_); ++i) {
    if (features.numerics()[i].spec->transform() == pb::FeatureSpec::standardize)
      standardized_.push_back(i);
  }
  // Without a bias nothing could make up for a shift, and a user's model may rely on any unit.
  if (!spec.model().bias() || IsUsersModel(spec)) return;
  for (int i = 0; i < std::ssize(features.label_columns()); ++i) {
    if (features.label_columns()[i].task == pb::ModelSpec::regression) scaled_labels_.push_back(i);
  }
  if (!scaled_labels_.empty()) labels_.resize(features.labels());
  if (features.is_sparse()) sparse_values_.emplace();
}

void ScaleFinder::Add(const RawRecord& record) {
  for (const int i : standardized_) numbers_[i].Add(record.numbers[i]);
  for (const int i : scaled_labels_) labels_[i].Add(record.labels[i]);
  if (sparse_values_) sparse_values_->Add(record.ids);
}

void ScaleFinder::WriteTo(pb::FileIndex& file) const {
  for (const Spread& spread : numbers_) *file.add_spreads() = spread.ToProto();
  for (const Spread& spread : labels_) *file.add_label_spreads() = spread.ToProto();
  if (sparse_values_) *file.mutable_sparse_values() = sparse_values_->ToProto();
}

void ScaleFinder::Merge(const pb::FileIndex& file) {
  MergeEach(file.spreads(), numbers_);
  MergeEach(file.label_spreads(), labels_);
  if (file.has_sparse_values())
    (sparse_values_ ? *sparse_values_ : sparse_values_.emplace()).Merge(file.sparse_values());
}

void ScaleFinder::WriteTo(pb::Statistics& statistics) const {
  for (int i = 0; i < std::ssize(numbers_); ++i) {
    if (!numbers_[i].empty()) WriteNumber(numbers_[i], i, statistics);
  }
  for (int i = 0; i < std::ssize(labels_); ++i) WriteLabel(labels_[i], i, statistics);
  if (sparse_values_ && sparse_values_->NeedsScales())
    *statistics.mutable_sparse_scales() = sparse_values_->Scales();
  // Empty scales tell a warm start that no weight has met another value than 1.
  if (sparse_values_ && sparse_values_->AreAllOnes()) statistics.mutable_sparse_scales();
}

void ScaleFinder::TakeFrom(pb::FileIndex& file) {
  Merge(file);
  // Clearing them would keep their memory.
  google::protobuf::RepeatedPtrField<pb::Spread>().Swap(file.mutable_spreads());
  google::protobuf::RepeatedPtrField<pb::Spread>().Swap(file.mutable_label_spreads());
  file.clear_sparse_values();
}

}  // namespace shoal

#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "lib/data/sources/batch_stream.h"
#include "lib/data/statistics/column_shapes.h"
#include "lib/data/statistics/histogram.h"
#include "lib/data/statistics/scales.h"

namespace shoal {

// Sums distances from the first value, which keeps the variance of large numbers from cancelling.
class MomentSums {
 public:
  void Add(double value) {
    if (std::isnan(value)) return;
    if (count_++ == 0) origin_ = value;
    sum_ += value - origin_;
    squares_ += (value - origin_) * (value - origin_);
  }

  pb::Moments ToProto() const {
    pb::Moments moments;
    if (count_ == 0) return moments;
    const double shift = sum_ / static_cast<double>(count_);
    moments.set_count(count_);
    moments.set_mean(origin_ + shift);
    moments.set_squared_deviations(std::max(0.0, squares_ - sum_ * shift));
    return moments;
  }

 private:
  int64_t count_ = 0;
  double origin_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

// For a column of spec.evaluation.segments that has more than kMostSegments values.
absl::Status TooManySegments(const std::string& column);

// What an index says of a file's good records. Those that are held out leave no trace in what the
// model takes from the data, but for their classes' names.
class FileSummary {
 public:
  // `features` must outlive it.
  FileSummary(const Features& features, bool for_evaluation);

  // Call it once for each of the stream's batches.
  void Begin(const BatchStream& stream) { shapes_.Add(stream.reader(), stream.batch()); }
  // `record` is one of that batch.
  absl::Status Add(BatchStream& stream, size_t record);

  void WriteTo(pb::FileIndex& index) const;

 private:
  struct Label {
    MomentSums sums;
    std::map<Key, std::pair<std::string, int64_t>> classes;
    int64_t labelled_without_given = 0;
  };

  void AddLabels(std::span<const float> labels);
  absl::Status CountClasses(BatchStream& stream, size_t record, int count);
  absl::Status NoteSegments(std::span<const Key> tags);

  const Features& features_;
  ColumnShapes shapes_;
  std::vector<Label> labels_;
  std::optional<ScaleFinder> scales_;
  std::map<int, Histogram> histograms_;
  std::vector<std::set<Key>> segments_;
  int fields_ = 0;
  int64_t negatives_ = 0;
};

}  // namespace shoal

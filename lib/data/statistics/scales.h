#pragma once

#include <optional>
#include <vector>

#include "lib/data/decoding/raw_batch.h"
#include "lib/data/features/features.h"
#include "lib/data/statistics/sparse_values.h"
#include "lib/data/statistics/spread.h"

namespace shoal {

void SetMeanOfLabel(int label, double mean, pb::Statistics& statistics);

// Finds the scales of a job's training data: of the numbers that it standardizes, a regression's
// labels, and libsvm's or libffm's values. The last two are only for a built-in model with a bias.
class ScaleFinder {
 public:
  // For reading a file.
  explicit ScaleFinder(const Features& features);
  void Add(const RawRecord& record);
  void WriteTo(pb::FileIndex& file) const;

  // For bringing files together. The same bits need the same order.
  ScaleFinder() = default;
  void Merge(const pb::FileIndex& file);
  // `statistics` has its means and deviations, as 0 and 1, and the labels' plain means.
  void WriteTo(pb::Statistics& statistics) const;

  // Merges what `file` says of scales and takes it out, so that an index need hold it only once.
  void TakeFrom(pb::FileIndex& file);

 private:
  std::vector<int> standardized_;
  std::vector<int> scaled_labels_;
  std::vector<Spread> numbers_;
  std::vector<Spread> labels_;
  std::optional<SparseValues> sparse_values_;
};

}  // namespace shoal

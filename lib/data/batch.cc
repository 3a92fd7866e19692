#include "lib/data/batch.h"

#include <algorithm>

#include "lib/core/status.h"

namespace shoal {

Features::Features(const pb::DataSpec& data) {
  for (const pb::FeatureSpec& feature : data.features()) {
    for (const std::string& column : feature.columns()) {
      if (feature.type() == pb::FeatureSpec::numeric) {
        numerics.push_back({column, feature.transform()});
      } else {
        categoricals.push_back(column);
      }
    }
  }
}

Records::Records(const Features& features, size_t count)
    : numerics_each_(features.numerics.size()),
      keys_each_(features.categoricals.size()),
      labels_(count),
      numerics_(count * numerics_each_),
      keys_(count * keys_each_) {}

Batch Records::Slice(size_t first, size_t count) const {
  SHOAL_CHECK(first <= size());
  count = std::min(count, size() - first);
  return {.labels = std::span(labels_).subspan(first, count),
          .numerics = std::span(numerics_).subspan(first * numerics_each_, count * numerics_each_),
          .keys = std::span(keys_).subspan(first * keys_each_, count * keys_each_)};
}

}  // namespace shoal

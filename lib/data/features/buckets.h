#pragma once

#include <iterator>
#include <string>
#include <vector>

#include "lib/data/features/features.h"
#include "lib/data/values/numbers.h"

namespace shoal {

// How a bucketized number becomes a key. One on a boundary is in the bucket above it.
struct Buckets {
  Key KeyAt(size_t bucket) const { return KeyOf(table, std::to_string(bucket)); }

  std::string table;
  std::vector<double> boundaries;
};

// Of features.numerics()[number].
inline Buckets BucketsOf(const Features& features, const pb::Statistics& statistics, int number) {
  const Features::Numeric& numeric = features.numerics()[number];
  const pb::FeatureSpec& spec = *numeric.spec;
  Buckets buckets{spec.has_table() ? spec.table() : numeric.bucket_name()};
  std::ranges::transform(
      spec.has_buckets() ? statistics.quantiles().at(number).boundaries() : spec.boundaries(),
      std::back_inserter(buckets.boundaries), Settled);
  return buckets;
}

}  // namespace shoal

#pragma once

#include <optional>
#include <vector>

#include "lib/data/values/value_reader.h"

namespace shoal {

// The numbers of a map that is one of Spark's vectors, if there are no more than `most`. A dense
// one has the list `values`, and a sparse one has `size` and `indices` too.
std::optional<std::vector<double>> ReadSparkVector(const Value& map, const ValueReader& reader,
                                                   size_t most);

}  // namespace shoal

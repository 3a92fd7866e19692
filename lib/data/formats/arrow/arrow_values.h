#pragma once

#include <arrow/type_fwd.h>

#include <span>

#include "lib/data/values/ids.h"
#include "lib/data/values/value_arena.h"

namespace shoal {

// Fills `out` with the values of a valid array, from `first` on. They point into the array and the
// arena. A struct becomes a map from its fields' names.
void ConvertArrowValues(const arrow::Array& array, int64_t first, std::span<Value> out,
                        ValueRules rules, ValueArena& arena);

}  // namespace shoal

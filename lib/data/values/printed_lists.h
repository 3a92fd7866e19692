#pragma once

#include <optional>
#include <string_view>

#include "lib/data/values/value_arena.h"

namespace shoal {

// A list or a map as Python, NumPy, Spark or JSON prints one into a cell of text: [1, 2],
// ['a' 'b'], [a, b], {"a": 0.5} or [('a', 0.5)]. Nothing if the text is not all of one. The result
// points into `text` and `arena`.
std::optional<Value> ParsePrintedList(std::string_view text, ValueArena& arena);

}  // namespace shoal

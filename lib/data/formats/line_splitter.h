#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace shoal {

struct SplitLine {
  size_t fields = 0;
  const char* stop = nullptr;  // The first line break or quote. Null if there are too many fields.
  bool plain = false;          // As Row::plain.
};

// Splits text at each separator up to its first line break or quote, into the first of `fields`.
// The text must be that of a ReadBuffer, for its padding.
SplitLine Split(const char* text, char separator, std::vector<std::string_view>& fields);

// What that does without AVX2.
SplitLine SplitOnAnyCpu(const char* text, char separator, std::vector<std::string_view>& fields);

}  // namespace shoal

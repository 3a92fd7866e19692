#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

// Finds where the parts of a request begin and end, which costs far less than parsing them. Whoever
// parses a part judges what is within it.
namespace shoal {

// These take from the front of `text`. The second takes the spaces round the sign too.
void SkipSpaces(std::string_view& text);
bool SkipSign(char sign, std::string_view& text);
// An object, a list, a text or a bare word. One that is never closed is all the rest.
absl::StatusOr<std::string_view> TakeJsonValue(std::string_view& text);

// The text of each field of a request that must be one object with no other fields than `known`.
absl::StatusOr<std::map<std::string, std::string_view>> SplitRequest(
    std::string_view text, std::initializer_list<std::string> known);

}  // namespace shoal

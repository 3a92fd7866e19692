#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace shoal {

// Valid UTF-8 with no control characters: whatever else the text holds becomes \xNN.
std::string Printable(std::string_view text);

// The same, but with its line breaks, and `indent` after each.
std::string PrintableLines(std::string_view text, std::string_view indent = "");

// A user's text for a message: printable, in quotes, and cut short if it is long.
std::string Quoted(std::string_view text);

// `did you mean "x"?` if a choice is close to `given`, and otherwise a list of the choices.
std::string Suggestion(std::string_view given, std::span<const std::string> choices);

// Such as 1,234,567.
std::string WithCommas(int64_t number);

// Such as "1 file" or "1,200 files".
std::string Counted(int64_t number, const std::string& noun);

}  // namespace shoal

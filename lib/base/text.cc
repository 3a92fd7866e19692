#include "lib/base/text.h"

#include <google/protobuf/stubs/common.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace shoal {
namespace {

// The length of the printable character that `text` begins with, or 0.
size_t PrintableLength(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return absl::ascii_iscntrl(lead) ? 0 : 1;
  const int length = std::countl_one(lead);
  const bool valid = std::cmp_less_equal(length, text.size()) &&
                     google::protobuf::internal::IsStructurallyValidUTF8(text.data(), length);
  return valid ? length : 0;
}

size_t EditDistance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const bool same = absl::ascii_tolower(letter) == absl::ascii_tolower(b[j - 1]);
      diagonal =
          std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (same ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string out;
  while (!text.empty()) {
    const size_t length = PrintableLength(text);
    if (length == 0) absl::StrAppendFormat(&out, "\\x%02x", static_cast<uint8_t>(text.front()));
    out += text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return out;
}

std::string PrintableLines(std::string_view text, std::string_view indent) {
  std::string out;
  for (size_t end = 0; (end = text.find('\n')) != std::string_view::npos;
       text.remove_prefix(end + 1))
    out.append(Printable(text.substr(0, end))).append("\n").append(indent);
  return out + Printable(text);
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 120;
  return absl::StrFormat("\"%s%s\"", Printable(text.substr(0, kLongest)),
                         text.size() > kLongest ? "..." : "");
}

std::string Suggestion(std::string_view given, std::span<const std::string> choices) {
  constexpr size_t kLongestCompared = 256;
  constexpr size_t kMostListed = 20;
  given = given.substr(0, kLongestCompared);
  const std::string* nearest = nullptr;
  size_t best = std::max<size_t>(2, given.size() / 3) + 1;
  for (const std::string& choice : choices) {
    const size_t distance = EditDistance(given, choice.substr(0, kLongestCompared));
    if (distance < best && distance < std::max(given.size(), choice.size())) {
      best = distance;
      nearest = &choice;
    }
  }
  if (nearest != nullptr) return "did you mean " + Quoted(*nearest) + "?";

  std::string list = "the choices are ";
  for (size_t i = 0; i < std::min(choices.size(), kMostListed); ++i) {
    list += (i == 0 ? "" : ", ") + Quoted(choices[i]);
  }
  return choices.size() > kMostListed ? list + ", ..." : list;
}

std::string WithCommas(int64_t number) {
  std::string digits = std::to_string(number);
  const size_t sign = number < 0 ? 1 : 0;
  for (size_t end = digits.size(); end > 3 + sign; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string Counted(int64_t number, const std::string& noun) {
  const char* plural = noun.ends_with("batch") ? "es" : "s";
  return absl::StrFormat("%s %s%s", WithCommas(number), noun, number == 1 ? "" : plural);
}

}  // namespace shoal

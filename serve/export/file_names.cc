#include "serve/export/file_names.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace shoal {

std::string FileNames::For(const std::string& name, const std::string& ending) {
  constexpr size_t kLongest = 120;
  std::string stem = name.substr(0, kLongest);
  for (char& sign : stem) {
    const bool is_inner_mark = &sign != stem.data() && (sign == '/' || sign == '.' || sign == '-');
    if (!absl::ascii_isalnum(sign)) sign = !is_inner_mark ? '_' : sign == '/' ? '.' : sign;
  }
  std::string file = stem + ending;
  for (int copy = 2; !taken_.insert(absl::AsciiStrToLower(file)).second; ++copy)
    file = absl::StrCat(stem, "-", copy, ending);
  return file;
}

}  // namespace shoal

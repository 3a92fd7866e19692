// A CSV file for each variable, with a line for each row: its key, if it has one, and its values.
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "lib/base/status.h"
#include "serve/export/variables.h"
#include "serve/export/writers.h"

namespace shoal {
namespace {

// One that any system takes, also where letter case does not count. The description has the name.
std::string FileNameFor(const std::string& name, std::set<std::string>& taken) {
  constexpr size_t kLongest = 120;
  std::string stem = name.substr(0, kLongest);
  for (char& sign : stem) {
    const bool is_inner_mark = &sign != stem.data() && (sign == '/' || sign == '.' || sign == '-');
    if (!absl::ascii_isalnum(sign)) sign = !is_inner_mark ? '_' : sign == '/' ? '.' : sign;
  }
  std::string file = stem + ".csv";
  for (int copy = 2; !taken.insert(absl::AsciiStrToLower(file)).second; ++copy)
    file = absl::StrCat(stem, "-", copy, ".csv");
  return file;
}

absl::Status WriteRows(const ExportedVariable& variable, const ByteSink& sink) {
  std::string line;
  return variable.read([&](Id key, std::string_view values) {
    const size_t row_bytes = variable.bytes() / (variable.shape.empty() ? 1 : variable.shape[0]);
    for (; !values.empty(); values.remove_prefix(row_bytes)) {
      line.clear();
      if (variable.key_halves == 2) absl::StrAppend(&line, key.high, ",");
      if (variable.key_halves > 0) absl::StrAppend(&line, key.low, ",");
      const Tensor row(variable.type, {}, std::string(values.substr(0, row_bytes)));
      absl::StrAppend(&line, row.ToString(), "\n");
      SHOAL_RETURN_IF_ERROR(sink(line));
    }
    return absl::OkStatus();
  });
}

}  // namespace

absl::Status WriteText(const SavedModel& model, NewFolder& folder,
                       nlohmann::ordered_json& description) {
  std::set<std::string> taken;
  auto& described = description["variables"] = nlohmann::ordered_json::array();
  for (const ExportedVariable& variable : VariablesToExport(model)) {
    const std::string file = FileNameFor(variable.name, taken);
    described.emplace_back(variable.Describe())["file"] = file;
    SHOAL_RETURN_IF_ERROR(
        folder.Stream(file, [&](const ByteSink& sink) { return WriteRows(variable, sink); }));
  }
  return absl::OkStatus();
}

}  // namespace shoal

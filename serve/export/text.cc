// A CSV file for each variable, with a line for each row: its key, if it has one, and its values.
// Another has the id of each of a table's keys.
#include "absl/strings/str_cat.h"
#include "lib/base/status.h"
#include "serve/csv_text.h"
#include "serve/export/file_names.h"
#include "serve/export/variables.h"
#include "serve/export/writers.h"
#include "serve/row_ids.h"

namespace shoal {
namespace {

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

absl::Status WriteIds(const ExportedVariable& variable, const RowIds& ids, const ByteSink& sink) {
  std::string line;
  return variable.read([&](Id key, std::string_view /*values*/) {
    const RowIds::Origin origin = ids.Of(key.low).value_or(RowIds::Origin());
    line = absl::StrCat(key.low, ",");
    AppendCsvText(std::string(origin.table), line);
    AppendCsvText(std::string(origin.id), line += ',');
    return sink(line += '\n');
  });
}

}  // namespace

absl::Status WriteText(const SavedModel& model, const ExportOptions& options, NewFolder& folder,
                       nlohmann::ordered_json& description) {
  RowIds ids(model);
  SHOAL_RETURN_IF_ERROR(ids.Find(AnyFileSystem(), options.id_files, options.stop));
  ids.LogUnknown();
  FileNames names;
  const std::vector<ExportedVariable> variables = VariablesToExport(model);
  auto& described = description["variables"] = nlohmann::ordered_json::array();
  for (const ExportedVariable& variable : variables) {
    const std::string file = names.For(variable.name, ".csv");
    described.emplace_back(variable.Describe())["file"] = file;
    SHOAL_RETURN_IF_ERROR(
        folder.Stream(file, [&](const ByteSink& sink) { return WriteRows(variable, sink); }));
  }
  std::map<std::string, std::string> files_of_ids;  // By table.
  for (size_t i = 0; i < variables.size() && model.spec().has_data(); ++i) {
    if (variables[i].key_halves == 0 || variables[i].table == variables[i].name) continue;
    std::string& file = files_of_ids[variables[i].table];
    if (file.empty()) {
      file = names.For(variables[i].table + "/ids", ".csv");
      SHOAL_RETURN_IF_ERROR(folder.Stream(
          file, [&](const ByteSink& sink) { return WriteIds(variables[i], ids, sink); }));
    }
    described[i]["ids"] = file;
  }
  return absl::OkStatus();
}

}  // namespace shoal

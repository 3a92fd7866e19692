#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "lib/data/values/value_reader.h"
#include "serve/results/prediction_writer.h"

namespace shoal {
namespace {

// A spreadsheet takes = for a formula. The other signs begin ordinary ids too, such as -7 and @ann,
// and can run something only with a call or a link after them.
bool RunsInSpreadsheet(std::string_view cell) {
  cell.remove_prefix(std::min(cell.size(), cell.find_first_not_of(" \t\r\n")));
  return cell.starts_with('=') ||
         (cell.find_first_of("+-@") == 0 && cell.find_first_of("(|!") != std::string_view::npos);
}

// It is quoted if a reader could otherwise get other text back.
void AppendCsvText(std::string cell, std::string& csv) {
  if (RunsInSpreadsheet(cell)) cell.insert(0, "'");
  const bool plain = cell.find_first_of(",;\"\r\n\t") == std::string::npos &&
                     !cell.starts_with(' ') && !cell.ends_with(' ');
  csv += plain ? cell : '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"';
}

class CsvWriter final : public PredictionWriter {
 public:
  explicit CsvWriter(PredictionTable table) : PredictionWriter(std::move(table)) {
    for (const std::string& name : table_.names) {
      AppendCsvText(name, csv_);
      csv_ += ',';
    }
    csv_.back() = '\n';
  }

  absl::Status Finish() override { return table_.sink(std::exchange(csv_, "")); }

 private:
  absl::Status Write(const Columns& columns, const std::string& /*path*/) override {
    for (size_t row = 0; row < columns.back()->values.size(); ++row) {
      for (size_t column = 0; column < columns.size(); ++column) {
        const Value& value = columns[column]->values[row];
        if (column >= table_.kept && value.type() == Value::Type::kFloat) {
          absl::StrAppendFormat(&csv_, "%.9g", value.real());
        } else if (column == table_.kept && value.is_null()) {
          csv_ += "\"\"";  // Or else a reader would pass over a line that had nothing more.
        } else {
          AppendCsvText(TextOf(value), csv_);
        }
        csv_ += ',';
      }
      csv_.back() = '\n';
    }
    return Finish();
  }

  std::string csv_;
};

}  // namespace

std::unique_ptr<PredictionWriter> NewCsvWriter(PredictionTable table) {
  return std::make_unique<CsvWriter>(std::move(table));
}

}  // namespace shoal

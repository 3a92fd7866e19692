#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "lib/data/values/value_reader.h"
#include "serve/csv_text.h"
#include "serve/results/prediction_writer.h"

namespace shoal {
namespace {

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

#include "serve/results/prediction_writer.h"

#include <algorithm>

#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {

absl::StatusOr<std::unique_ptr<PredictionWriter>> PredictionWriter::Create(
    const std::string& format, const SavedModel& saved, const std::vector<std::string>& keep,
    std::function<absl::Status(std::string_view bytes)> sink) {
  PredictionTable table{keep, keep.size(), PredictionColumnsOf(saved), std::move(sink)};
  for (const PredictionColumn& column : table.predictions) table.names.push_back(column.name);
  for (const std::string& name : keep) {
    if (format != "csv" && std::ranges::count(table.names, name) > 1)
      return Invalid("--keep: the result would have two columns %s; leave one out", Quoted(name));
  }
  std::unique_ptr<PredictionWriter> writer;
  if (format == "parquet") {
    SHOAL_ASSIGN_OR_RETURN(writer, NewParquetWriter(std::move(table)));
  } else {
    writer = (format == "jsonl" ? NewJsonLinesWriter : NewCsvWriter)(std::move(table));
  }
  writer->objective_ = saved.objective();
  return writer;
}

absl::Status PredictionWriter::Add(const Predictor::Scored& batch) {
  predictions_.assign(table_.predictions.size(), {std::vector<Value>(batch.bad.size())});
  std::vector<float> values(objective_.outputs);
  std::span<const float> scores = batch.scores;
  for (size_t i = 0; i < batch.bad.size(); ++i) {
    if (batch.bad[i]) continue;
    objective_.Predict(scores.data(), values.data());
    for (size_t k = 0; k < predictions_.size(); ++k) {
      const PredictionColumn& column = table_.predictions[k];
      predictions_[k].values[i] =
          column.classes.empty()
              ? Value::Float(values[column.output])
              : Value::Text(column.classes[column.LikeliestClass(scores.data())]);
    }
    scores = scores.subspan(values.size());
  }
  Columns columns;
  for (const Predictor::Kept& column : batch.kept) columns.push_back(&column);
  for (const Predictor::Kept& column : predictions_) columns.push_back(&column);
  return Write(columns, batch.path);
}

absl::Status PredictionWriter::CheckExact(const Value& value, size_t column,
                                          const std::string& path) const {
  if (value.type() != Value::Type::kNested && !value.is_reshaped()) return absl::OkStatus();
  return Invalid(
      "%s, column %s: is nested too deeply to be kept; keep a column that identifies the "
      "record instead",
      path, Quoted(table_.names[column]));
}

}  // namespace shoal

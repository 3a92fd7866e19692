#include "serve/results/prediction_writer.h"

#include <algorithm>

#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {

absl::StatusOr<std::unique_ptr<PredictionWriter>> PredictionWriter::Create(
    const std::string& format, const SavedModel& saved, const std::vector<std::string>& keep,
    std::function<absl::Status(std::string_view bytes)> sink) {
  PredictionTable table{keep, keep.size(), saved.objective().task == Objective::Task::kMulticlass,
                        std::move(sink)};
  table.names.emplace_back("prediction");
  for (const std::string& name : saved.OutputNames()) table.names.push_back("prediction_" + name);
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
  writer->outputs_ = saved.OutputNames();
  return writer;
}

absl::Status PredictionWriter::Add(const Predictor::Scored& batch) {
  predictions_.assign(1 + outputs_.size(), {std::vector<Value>(batch.bad.size())});
  std::vector<float> values(objective_.outputs);
  std::span<const float> scores = batch.scores;
  for (size_t i = 0; i < batch.bad.size(); ++i) {
    if (batch.bad[i]) continue;
    objective_.Predict(scores.data(), values.data());
    const auto likeliest = std::ranges::max_element(scores.first(values.size())) - scores.begin();
    predictions_[0].values[i] =
        table_.has_classes ? Value::Text(outputs_[likeliest]) : Value::Float(values[0]);
    for (size_t k = 0; k < outputs_.size(); ++k)
      predictions_[k + 1].values[i] = Value::Float(values[k]);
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

#include "shoal/saved.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "sdk/client/conversions.h"
#include "serve/predictions.h"
#include "serve/saved_variable.h"

namespace shoal {
namespace {

constexpr size_t kWrittenAtOnce = 1 << 20;

absl::Status WriteText(const SavedModel& model, const pb::VariableFacts& facts,
                       const std::string& slot, const std::string& folder) {
  const std::string name =
      absl::StrReplaceAll(facts.spec().name(), {{"/", "&"}}) + (slot.empty() ? "" : "&" + slot);
  SHOAL_ASSIGN_OR_RETURN(const auto file, AnyFileSystem().Create(JoinPath(folder, name)));
  const auto [keys, values] = Gather(model, facts, slot);
  std::string text =
      facts.spec().kind() == pb::VariableSpec::INDEXED ? values.ToString() + "\n" : "";
  const size_t row_bytes = RowBytesOf(values);
  for (size_t row = 0; row < keys.size(); ++row) {
    if (facts.spec().kind() == pb::VariableSpec::HASHED128)
      absl::StrAppend(&text, keys[row].high, ",");
    absl::StrAppend(
        &text, keys[row].low, ",",
        Tensor(values.type(), {}, values.bytes().substr(row * row_bytes, row_bytes)).ToString(),
        "\n");
    if (text.size() < kWrittenAtOnce) continue;
    SHOAL_RETURN_IF_ERROR(file->Append(text));
    text.clear();
  }
  SHOAL_RETURN_IF_ERROR(file->Append(text));
  return file->Publish(IfExists::kReplace);
}

}  // namespace

absl::StatusOr<Tensor> PredictFiles(const std::string& output, const ModelFactory& make_model,
                                    const std::vector<std::string>& files,
                                    const std::string& checkpoint) {
  SHOAL_ASSIGN_OR_RETURN(const SavedModel saved,
                         SavedModel::Load(Output(AnyFileSystem(), output), checkpoint));
  SHOAL_ASSIGN_OR_RETURN(Predictor predictor, Predictor::Create(saved, make_model));
  const Objective objective = saved.objective();
  std::vector<float> predictions;
  SHOAL_RETURN_IF_ERROR(predictor.ScoreFiles(AnyFileSystem(), files, Labels::kIgnored, {},
                                             [&](const Predictor::Scored& batch) {
                                               AppendPredictions(objective, batch, predictions);
                                               return absl::OkStatus();
                                             }));
  const auto outputs = static_cast<int64_t>(objective.outputs);
  return Tensor::Of({std::ssize(predictions) / outputs, outputs}, predictions);
}

absl::Status ConvertToText(const std::string& output, const std::vector<std::string>& variables,
                           const std::string& folder, const TextOptions& options) {
  SHOAL_ASSIGN_OR_RETURN(const SavedModel model,
                         SavedModel::Load(Output(AnyFileSystem(), output), options.checkpoint));
  const std::map<std::string, pb::VariableFacts> all = VariablesOf(model);
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const auto& [name, facts] : all) names.push_back(name);
  for (const std::string& name : variables) {
    if (!all.contains(name))
      return Error(absl::StatusCode::kNotFound, "the checkpoint has no variable %s; %s",
                   Quoted(name), Suggestion(name, names));
  }
  for (const std::string& name : variables.empty() ? names : variables) {
    SHOAL_RETURN_IF_ERROR(WriteText(model, all.at(name), "", folder));
    for (const pb::VariableFacts::Slot& slot : all.at(name).slots()) {
      if (options.with_slots)
        SHOAL_RETURN_IF_ERROR(WriteText(model, all.at(name), slot.name(), folder));
    }
  }
  return absl::OkStatus();
}

}  // namespace shoal

// `shoal predict`, `shoal evaluate` and `shoal inspect`.
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/commands.h"
#include "lib/core/log.h"
#include "lib/core/proto_json.h"
#include "lib/core/status.h"
#include "lib/core/text.h"
#include "lib/data/file_list.h"
#include "lib/model/metrics.h"
#include "lib/predict/inventory.h"
#include "lib/predict/predictor.h"

namespace shoal::cli {
namespace {

template <typename Use>
Exit WithModel(const ModelChoice& choice, Use use) {
  if (choice.checkpoint != "latest" &&
      choice.checkpoint.find_first_not_of("0123456789") != std::string::npos) {
    return Finish(
        Invalid("--checkpoint: must be latest or a number, but is %s", Quoted(choice.checkpoint)),
        Exit::kBadUsage);
  }
  const absl::StatusOr<SavedModel> model =
      SavedModel::Load(Output(AnyFileSystem(), choice.run), choice.checkpoint);
  return Finish(model.ok() ? use(*model) : model.status());
}

absl::Status ScoreFiles(const SavedModel& model, std::span<const std::string> entries,
                        Labels labels, std::span<const std::string> keep,
                        const std::function<absl::Status(const Predictor::Scored&)>& take) {
  std::vector<pb::DataFile> files;
  for (const std::string& entry : entries) {
    SHOAL_ASSIGN_OR_RETURN(const auto found, ExpandEntry(AnyFileSystem(), entry));
    files.insert(files.end(), found.begin(), found.end());
  }
  Predictor predictor(model);
  for (const pb::DataFile& file : files) {
    SHOAL_RETURN_IF_ERROR(predictor.ScoreFile(AnyFileSystem(), file.path(), labels, keep, take));
  }
  return absl::OkStatus();
}

// Each cell with a comma after it, and quoted if a reader could otherwise get other text back.
void AppendCells(std::span<const std::string> cells, std::string& csv) {
  for (const std::string& cell : cells) {
    const bool plain = cell.find_first_of(",\"\r\n\t") == std::string::npos &&
                       !cell.starts_with(' ') && !cell.ends_with(' ');
    absl::StrAppend(&csv, plain ? cell : '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"',
                    ",");
  }
}

}  // namespace

Exit Predict::Execute() const {
  return WithModel(model, [&](const SavedModel& saved) {
    std::string csv;
    AppendCells(keep, csv);
    csv += "prediction\n";
    SHOAL_RETURN_IF_ERROR(
        ScoreFiles(saved, files, Labels::kIgnored, keep, [&](const Predictor::Scored& batch) {
          const float* score = batch.scores.data();
          for (size_t i = 0; i < batch.bad.size(); ++i) {
            AppendCells(batch.kept.subspan(i * keep.size(), keep.size()), csv);
            // In quotes, or else a reader would pass over the line if it had nothing more.
            csv += batch.bad[i]
                       ? "\"\"\n"
                       : absl::StrFormat("%.9g\n",
                                         PredictionFor(saved.spec().model().task(), *score++));
          }
          return Print(std::exchange(csv, ""));
        }));
    return Print(csv);
  });
}

Exit Evaluate::Execute() const {
  return WithModel(model, [&](const SavedModel& saved) {
    const Task task = saved.spec().model().task();
    Tally tally(task);
    SHOAL_RETURN_IF_ERROR(
        ScoreFiles(saved, files, Labels::kNeeded, {}, [&](const Predictor::Scored& batch) {
          tally.Add(batch.scores, batch.labels);
          return absl::OkStatus();
        }));
    if (tally.records() == 0)
      return Invalid("%s: there are no records", absl::StrJoin(files, ", "));
    if (!tally.finite())
      return Invalid("%s: some predictions are not finite; look for huge numbers",
                     absl::StrJoin(files, ", "));
    pb::Evaluation result;
    result.set_model_version(saved.manifest().checkpoint().version());
    result.set_records(tally.records());
    *result.mutable_metrics() = tally.Metrics();
    if (task == pb::ModelSpec::binary && !result.metrics().has_auc()) {
      LogWarning(
          "all labels are of one class, so there is no AUC; the job's spec.data.label.positive "
          "decides");
    }
    return Print(json ? ToJsonText(result, 2) + "\n"
                      : absl::StrFormat("%s, on %s\n", Describe(result.metrics()),
                                        Counted(result.records(), "record")));
  });
}

Exit Inspect::Execute() const {
  return WithModel(model, [&](const SavedModel& saved) {
    const Inventory inventory = TakeInventory(saved);
    const pb::Manifest& manifest = saved.manifest();
    nlohmann::ordered_json facts = {{"name", manifest.job().metadata().name()},
                                    {"type", pb::ModelSpec::Type_Name(saved.spec().model().type())},
                                    {"task", pb::ModelSpec::Task_Name(saved.spec().model().task())},
                                    {"modelVersion", manifest.checkpoint().version()},
                                    {"checkpoint", manifest.checkpoint().number()},
                                    {"partitions", saved.config().partitions()},
                                    {"rows", inventory.rows},
                                    {"weights", inventory.weights},
                                    {"digest", inventory.digest}};
    std::string text;
    for (const auto& [name, value] : facts.items()) {
      absl::StrAppendFormat(&text, "%-14s %s\n", name,
                            value.is_string() ? value.get<std::string>() : WithCommas(value));
    }
    text += "variables\n";
    for (const Inventory::Variable& variable : inventory.variables) {
      absl::StrAppendFormat(&text, "  %-18s [%s]\n", variable.name,
                            absl::StrJoin(variable.shape, ", "));
      nlohmann::ordered_json& entry = facts["variables"].emplace_back();
      entry = {{"name", variable.name},
               {"kind", variable.rows ? "table" : "dense"},
               {"shape", variable.shape}};
      if (variable.rows) entry["rows"] = *variable.rows;
    }
    return Print(json ? Dump(facts, 2) + "\n" : text);
  });
}

}  // namespace shoal::cli

// `shoal predict`, `evaluate`, `inspect`, `export` and `serve`.
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "cli/models.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/spec.h"
#include "serve/evaluation.h"
#include "serve/export/export.h"
#include "serve/identity.h"
#include "serve/inventory.h"
#include "serve/predictor.h"
#include "serve/results/prediction_writer.h"
#include "serve/web/server.h"

namespace shoal::cli {
namespace {

absl::Status CheckChoice(const ModelChoice& choice) {
  if (choice.checkpoint == "latest" ||
      choice.checkpoint.find_first_not_of("0123456789") == std::string::npos)
    return absl::OkStatus();
  return Invalid("--checkpoint: must be latest or a number, but is %s", Quoted(choice.checkpoint));
}

template <typename Use>
Exit WithModel(const ModelChoice& choice, Use use) {
  if (const absl::Status usage = CheckChoice(choice); !usage.ok())
    return Finish(usage, Exit::kBadUsage);
  const absl::StatusOr<SavedModel> model =
      SavedModel::Load(Output(AnyFileSystem(), choice.run), choice.checkpoint);
  const absl::Status used = model.ok() ? use(*model) : model.status();
  return Finish(used, absl::IsCancelled(used) ? Exit::kInterrupted : Exit::kFailed);
}

// A model that needs Python is handed over, and one that cannot run is refused, before it is
// loaded.
template <typename Use>
Exit WithModelToRun(const ModelChoice& choice, Use use) {
  if (const absl::Status usage = CheckChoice(choice); !usage.ok())
    return Finish(usage, Exit::kBadUsage);
  const auto contents = Output(AnyFileSystem(), choice.run).Read();
  if (contents.ok() && !contents->commit_records.empty()) {
    const auto models = ModelsOf(contents->commit_records.front().job().spec());
    if (!models.ok()) return Finish(models.status());
  }
  return WithModel(choice, use);
}

absl::StatusOr<UnseenIds> ScoreFiles(const SavedModel& model, std::span<const std::string> entries,
                                     const std::string& encoding, Labels labels,
                                     std::span<const std::string> keep,
                                     const Predictor::Take& take) {
  SHOAL_ASSIGN_OR_RETURN(const ModelFactory models, ModelsOf(model.spec()));
  SHOAL_ASSIGN_OR_RETURN(Predictor predictor, Predictor::Create(model, models));
  predictor.SetEncoding(encoding);
  SHOAL_RETURN_IF_ERROR(predictor.ScoreFiles(AnyFileSystem(), entries, labels, keep, take));
  if (const std::string shares = predictor.unseen_ids().Describe(); !shares.empty())
    LogInfo("ids that the model has not learnt: %s", shares);
  return predictor.unseen_ids();
}

// The flag's, or else the one that the file's name shows.
std::string FormatOf(const Predict& predict) {
  if (!predict.format.empty()) return predict.format;
  if (absl::EndsWithIgnoreCase(predict.to, ".parquet")) return "parquet";
  const auto is_named = [&](const char* end) { return absl::EndsWithIgnoreCase(predict.to, end); };
  return std::ranges::any_of(std::array{".jsonl", ".ndjson", ".json"}, is_named) ? "jsonl" : "csv";
}

}  // namespace

Exit Predict::Execute() const {
  if (to.empty() && format == "parquet" && isatty(STDOUT_FILENO) != 0)
    return Finish(Invalid("--format: Parquet is not for a terminal; add --to FILE"),
                  Exit::kBadUsage);
  return WithModelToRun(model, [&](const SavedModel& saved) -> absl::Status {
    std::unique_ptr<FileWriter> file;
    if (!to.empty()) {
      SHOAL_ASSIGN_OR_RETURN(file, AnyFileSystem().Create(to));
    }
    const auto sink = [&](std::string_view bytes) {
      return file ? file->Append(bytes) : Print(std::string(bytes));
    };
    SHOAL_ASSIGN_OR_RETURN(const auto writer,
                           PredictionWriter::Create(FormatOf(*this), saved, keep, sink));
    SHOAL_RETURN_IF_ERROR(
        ScoreFiles(saved, files, encoding, Labels::kIgnored, keep,
                   [&](const Predictor::Scored& batch) { return writer->Add(batch); })
            .status());
    SHOAL_RETURN_IF_ERROR(writer->Finish());
    return file ? file->Publish(IfExists::kReplace) : absl::OkStatus();
  });
}

Exit Evaluate::Execute() const {
  return WithModelToRun(model, [&](const SavedModel& saved) {
    Tally tally(saved.objective());
    SHOAL_ASSIGN_OR_RETURN(const UnseenIds unseen,
                           ScoreFiles(saved, files, encoding, Labels::kToEvaluate, {},
                                      [&](const Predictor::Scored& batch) {
                                        tally.Add(batch.scores, batch.labels, batch.weights);
                                        return absl::OkStatus();
                                      }));
    const absl::StatusOr<pb::Evaluation> evaluated = EvaluationOf(saved, tally);
    SHOAL_RETURN_IF_ERROR(Within(absl::StrJoin(files, ", "), evaluated.status()));
    const pb::Evaluation& result = *evaluated;
    if (saved.spec().model().task() == pb::ModelSpec::binary && !result.metrics().has_auc()) {
      LogWarning(
          "all labels are of one class%s, so there is no AUC; the job's spec.data.label.positive "
          "decides",
          saved.spec().data().has_weight_column() ? ", but for any of weight 0" : "");
    }
    return Print(json ? Dump(ReportOf(result, unseen), 2) + "\n"
                      : absl::StrFormat("%s, on %s\n", Describe(result.metrics()),
                                        Counted(result.records(), "record")));
  });
}

Exit Inspect::Execute() const {
  return WithModel(model, [&](const SavedModel& saved) {
    const Inventory inventory = TakeInventory(saved);
    nlohmann::ordered_json facts = IdentityOf(saved);
    facts.update({{"partitions", saved.config().partitions()},
                  {"rows", inventory.rows},
                  {"weights", inventory.weights},
                  {"digest", inventory.digest}});
    std::string text;
    for (const auto& [name, value] : facts.items()) {
      if (name == "task" && !saved.spec().has_data()) continue;
      absl::StrAppendFormat(&text, "%-14s %s\n", name,
                            value.is_string() ? value.get<std::string>() : WithCommas(value));
    }
    text += "variables\n";
    facts["variables"] = nlohmann::ordered_json::array();
    for (const Inventory::Variable& variable : inventory.variables) {
      absl::StrAppendFormat(
          &text, "  %-18s [%s]%s\n", variable.name, absl::StrJoin(variable.shape, ", "),
          variable.type == Type::kFloat32 ? "" : absl::StrCat(" ", NameOf(variable.type)));
      nlohmann::ordered_json& entry = facts["variables"].emplace_back();
      entry = {{"name", variable.name},
               {"kind", variable.rows ? "table" : "dense"},
               {"type", NameOf(variable.type)},
               {"shape", variable.shape}};
      if (variable.rows) entry["rows"] = *variable.rows;
    }
    return Print(json ? Dump(facts, 2) + "\n" : text);
  });
}

Exit Export::Execute() const {
  if (folder.empty()) return Finish(Invalid("--to: must name a folder"), Exit::kBadUsage);
  // A large model takes a while to load.
  if (const absl::Status free = CheckExportFolder(folder); !free.ok()) return Finish(free);
  return WithModel(model, [&](const SavedModel& saved) {
    SHOAL_RETURN_IF_ERROR(ExportModel(saved, format, folder, StopWatcher().stops().leave));
    LogInfo("wrote %s, which model.json describes", folder);
    return absl::OkStatus();
  });
}

Exit Serve::Execute() const {
  const absl::StatusOr<Address> address = Address::Parse(listen);
  absl::Status usage = CheckChoice(model);
  usage.Update(Within("--listen", address.status()));
  if (!usage.ok()) return Finish(usage, Exit::kBadUsage);
  return Finish(RunServer(Output(AnyFileSystem(), model.run),
                          {.checkpoint = model.checkpoint,
                           .follow = follow,
                           .listen = *address,
                           .threads = threads > 0 ? threads : UsableCpus(),
                           .linger = absl::Seconds(linger),
                           .models_of = ModelsOf}));
}

}  // namespace shoal::cli

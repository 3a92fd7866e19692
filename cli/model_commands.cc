// `shoal predict`, `evaluate`, `inspect`, `export` and `serve`.
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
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

// A spreadsheet takes = for a formula. The other signs begin ordinary ids too, such as -7 and @ann,
// and can run something only with a call or a link after them.
bool RunsInSpreadsheet(std::string_view cell) {
  cell.remove_prefix(std::min(cell.size(), cell.find_first_not_of(" \t\r\n")));
  return cell.starts_with('=') ||
         (cell.find_first_of("+-@") == 0 && cell.find_first_of("(|!") != std::string_view::npos);
}

// Each cell with a comma after it, and quoted if a reader could otherwise get other text back.
void AppendCells(std::span<const std::string> cells, std::string& csv) {
  for (std::string cell : cells) {
    if (RunsInSpreadsheet(cell)) cell.insert(0, "'");
    const bool plain = cell.find_first_of(",;\"\r\n\t") == std::string::npos &&
                       !cell.starts_with(' ') && !cell.ends_with(' ');
    absl::StrAppend(&csv, plain ? cell : '"' + absl::StrReplaceAll(cell, {{"\"", "\"\""}}) + '"',
                    ",");
  }
}

// The columns that follow those that are kept: `prediction`, which is the likeliest class or else
// the first output, and then one for each output if there are several.
class PredictionColumns {
 public:
  explicit PredictionColumns(const SavedModel& saved)
      : objective_(saved.objective()), names_(saved.OutputNames()), values_(objective_.outputs) {}

  void AppendHeader(std::string& csv) const {
    std::vector<std::string> cells = {"prediction"};
    for (const std::string& name : names_) cells.push_back("prediction_" + name);
    AppendCells(cells, csv);
    csv.back() = '\n';
  }

  // In quotes, or else a reader would pass over the line if it had nothing more.
  void AppendBlanks(std::string& csv) const {
    absl::StrAppend(&csv, "\"\"", std::string(names_.size(), ','), "\n");
  }

  // Takes one record's scores off the front.
  void Append(std::span<const float>& scores, std::string& csv) {
    objective_.Predict(scores.data(), values_.data());
    if (objective_.task == Objective::Task::kMulticlass) {
      AppendCells(
          {&names_[std::ranges::max_element(scores.first(values_.size())) - scores.begin()], 1},
          csv);
    } else {
      absl::StrAppendFormat(&csv, "%.9g,", values_[0]);
    }
    for (size_t k = 0; k < names_.size(); ++k) absl::StrAppendFormat(&csv, "%.9g,", values_[k]);
    csv.back() = '\n';
    scores = scores.subspan(values_.size());
  }

 private:
  Objective objective_;
  std::vector<std::string> names_;
  std::vector<float> values_;
};

}  // namespace

Exit Predict::Execute() const {
  return WithModelToRun(model, [&](const SavedModel& saved) {
    PredictionColumns columns(saved);
    std::string csv;
    AppendCells(keep, csv);
    columns.AppendHeader(csv);
    SHOAL_RETURN_IF_ERROR(
        ScoreFiles(saved, files, encoding, Labels::kIgnored, keep,
                   [&](const Predictor::Scored& batch) {
                     std::span<const float> scores = batch.scores;
                     for (size_t i = 0; i < batch.bad.size(); ++i) {
                       AppendCells(batch.kept.subspan(i * keep.size(), keep.size()), csv);
                       batch.bad[i] ? columns.AppendBlanks(csv) : columns.Append(scores, csv);
                     }
                     return Print(std::exchange(csv, ""));
                   })
            .status());
    return Print(csv);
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

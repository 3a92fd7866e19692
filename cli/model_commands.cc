// `shoal predict`, `evaluate`, `explain`, `inspect`, `export` and `serve`.
#include <unistd.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "cli/commands.h"
#include "cli/evaluation_text.h"
#include "cli/models.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/sources/file_list.h"
#include "lib/net/token.h"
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
  absl::StatusOr<SavedModel> model =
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

absl::StatusOr<UnseenIds> ScoreFiles(const SavedModel& model, std::span<const std::string> paths,
                                     const std::string& encoding, Labels labels,
                                     std::span<const std::string> keep,
                                     const Predictor::Take& take) {
  SHOAL_ASSIGN_OR_RETURN(const ModelFactory models, ModelsOf(model.spec()));
  SHOAL_ASSIGN_OR_RETURN(Predictor predictor, Predictor::Create(model, models));
  predictor.SetEncoding(encoding);
  SHOAL_RETURN_IF_ERROR(predictor.ScorePaths(AnyFileSystem(), paths, labels, keep, take));
  if (const std::string shares = predictor.unseen_ids().Describe(); !shares.empty())
    LogInfo("ids that the model has not learnt: %s", shares);
  return predictor.unseen_ids();
}

// `measure` is like EvaluateModel().
template <typename Measure>
absl::Status MeasureAndPrint(const Measurement& command, SavedModel& saved, Measure measure) {
  pb::EvaluationSpec wanted = saved.spec().evaluation();
  if (!command.group_by.empty()) wanted.set_group_by(command.group_by);
  if (!command.k.empty()) wanted.mutable_k()->Assign(command.k.begin(), command.k.end());
  if (!command.segments.empty())
    wanted.mutable_segments()->Assign(command.segments.begin(), command.segments.end());
  SHOAL_RETURN_IF_ERROR(saved.SetEvaluation(wanted));
  SHOAL_ASSIGN_OR_RETURN(const auto inputs, ExpandEntries(AnyFileSystem(), command.files));
  SHOAL_ASSIGN_OR_RETURN(const ModelFactory models, ModelsOf(saved.spec()));
  std::optional<UnseenIds> unseen;
  const absl::StatusOr<pb::Evaluation> result =
      measure(saved, models, [&](const Predictor::Take& take) {
        SHOAL_ASSIGN_OR_RETURN(UnseenIds found, ScoreFiles(saved, inputs, command.encoding,
                                                           Labels::kToEvaluate, {}, take));
        unseen.emplace(std::move(found));
        return absl::OkStatus();
      });
  // An error of reading names its own file.
  if (!unseen) return result.status();
  SHOAL_RETURN_IF_ERROR(Within(absl::StrJoin(command.files, ", "), result.status()));
  if (const pb::ModelSpec& model = saved.spec().model();
      model.task() == pb::ModelSpec::binary && model.heads().empty() && result->has_metrics() &&
      !result->metrics().has_auc()) {
    LogWarning(
        "all labels are of one class%s, so there is no AUC; the job's spec.data.label.positive "
        "decides",
        saved.spec().data().has_weight_column() ? ", but for any of weight 0" : "");
  }
  return Print(command.json ? Dump(ReportOf(*result, *unseen), 2) + "\n" : EvaluationText(*result));
}

// The flag's, or else the one that the file's name shows.
absl::StatusOr<std::string> FormatOf(const Predict& predict) {
  if (predict.to.empty() && predict.format == "parquet" && isatty(STDOUT_FILENO) != 0)
    return Invalid("--format: Parquet is not for a terminal; add --to FILE");
  if (!predict.format.empty()) return predict.format;
  const std::string ending =
      absl::AsciiStrToLower(std::filesystem::path(predict.to).extension().string());
  if (ending == ".parquet") return "parquet";
  if (ending == ".jsonl" || ending == ".ndjson" || ending == ".json") return "jsonl";
  if (ending == ".csv" || ending.empty()) return "csv";
  return Invalid(
      "--to: %s names no format that is written; use .csv, .jsonl or .parquet, or add --format",
      Quoted(predict.to));
}

// The result takes the place of what is there, so that must be neither an input nor a device.
absl::StatusOr<std::unique_ptr<FileWriter>> CreateResult(const std::string& to,
                                                         std::span<const std::string> inputs) {
  namespace fs = std::filesystem;
  std::error_code error;
  const bool exists = !IsRemote(to) && fs::exists(to, error);
  if (exists && !fs::is_regular_file(to, error))
    return Invalid("--to: %s is not a regular file; leave the flag out, and redirect", Quoted(to));
  for (const std::string& input : inputs) {
    if (input == to || (exists && fs::equivalent(input, to, error)))
      return Invalid("--to: %s is one of the files to read; choose another", Quoted(to));
  }
  return AnyFileSystem().Create(exists ? fs::canonical(to, error).string() : to);
}

}  // namespace

Exit Predict::Execute() const {
  const absl::StatusOr<std::string> chosen = FormatOf(*this);
  if (!chosen.ok()) return Finish(chosen.status(), Exit::kBadUsage);
  return WithModelToRun(model, [&](const SavedModel& saved) -> absl::Status {
    // Listed first, since the result may be in a folder that is read.
    SHOAL_ASSIGN_OR_RETURN(const auto inputs, ExpandEntries(AnyFileSystem(), files));
    std::unique_ptr<FileWriter> file;
    if (!to.empty()) {
      SHOAL_ASSIGN_OR_RETURN(file, CreateResult(to, inputs));
    }
    const auto sink = [&](std::string_view bytes) {
      return file ? file->Append(bytes) : Print(std::string(bytes));
    };
    SHOAL_ASSIGN_OR_RETURN(const auto writer, PredictionWriter::Create(*chosen, saved, keep, sink));
    SHOAL_RETURN_IF_ERROR(
        ScoreFiles(saved, inputs, encoding, Labels::kIgnored, keep,
                   [&](const Predictor::Scored& batch) { return writer->Add(batch); })
            .status());
    SHOAL_RETURN_IF_ERROR(writer->Finish());
    return file ? file->Publish(IfExists::kReplace) : absl::OkStatus();
  });
}

Exit Evaluate::Execute() const {
  return WithModelToRun(
      model, [&](SavedModel& saved) { return MeasureAndPrint(*this, saved, EvaluateModel); });
}

Exit Explain::Execute() const {
  return WithModelToRun(model, [&](SavedModel& saved) {
    return MeasureAndPrint(
        *this, saved,
        [&](const SavedModel& explained, const ModelFactory& models, const ScoreData& score) {
          return ExplainModel(explained, models, score, records);
        });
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
  ExportOptions options{.format = format, .bits = bits, .id_files = id_files};
  if (const absl::Status usage = options.Check(); !usage.ok())
    return Finish(usage, Exit::kBadUsage);
  // A large model takes a while to load.
  if (const absl::Status free = CheckExportFolder(folder); !free.ok()) return Finish(free);
  return WithModel(model, [&](const SavedModel& saved) {
    if (format == "parquet" && saved.catalog() != nullptr) {
      SHOAL_ASSIGN_OR_RETURN(options.make_model, ModelsOf(saved.spec()));
    }
    const StopWatcher watcher;
    options.stop = watcher.stops().leave;
    SHOAL_RETURN_IF_ERROR(ExportModel(saved, options, folder));
    LogInfo("wrote %s, which model.json describes", folder);
    return absl::OkStatus();
  });
}

Exit Serve::Execute() const {
  const absl::StatusOr<Address> address = Address::Parse(listen);
  absl::Status usage = CheckChoice(model);
  usage.Update(Within("--listen", address.status()));
  // A Secret that was made from a file often ends with a line break.
  const std::string token(
      absl::StripAsciiWhitespace(requires_token ? EnvironmentValue(kTokenVariable) : ""));
  if (requires_token && token.empty())
    usage.Update(Invalid("--require-token: put the token into the variable %s", kTokenVariable));
  if (!usage.ok()) return Finish(usage, Exit::kBadUsage);
  std::optional<Certificates> certificates;
  if (!tls.empty()) {
    absl::StatusOr<Certificates> read = Certificates::ReadForServer(tls);
    if (!read.ok()) return Finish(Within("--tls", read.status()));
    certificates = *std::move(read);
  }
  return Finish(RunServer(Output(AnyFileSystem(), model.run),
                          {.checkpoint = model.checkpoint,
                           .follow = follow,
                           .listen = *address,
                           .token = token,
                           .tls = std::move(certificates),
                           .name = name,
                           .threads = threads > 0 ? threads : UsableCpus(),
                           .linger = absl::Seconds(linger),
                           .models_of = ModelsOf}));
}

}  // namespace shoal::cli

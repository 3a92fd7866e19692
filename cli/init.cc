// `shoal init`: a manifest that suits a survey of the data.
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/commands.h"
#include "lib/core/proto_json.h"
#include "lib/core/spec.h"
#include "lib/core/spec_rules.h"
#include "lib/core/status.h"
#include "lib/core/text.h"
#include "lib/core/yaml.h"
#include "lib/data/file_list.h"
#include "lib/data/survey.h"

namespace shoal::cli {
namespace {

using Kind = SurveyedColumn::Kind;

// Bare where YAML reads that as the same text.
std::string Scalar(const std::string& text) {
  const auto is_tame = [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '/' || c == '.' || c == '-';
  };
  const bool bare = !text.empty() && text[0] != '-' && std::ranges::all_of(text, is_tame) &&
                    ParseYaml(text).value_or(nullptr) == text;
  return bare ? text : Dump(text);
}

// Wrapped, if it is long.
std::string List(const std::vector<std::string>& texts) {
  constexpr size_t kWidth = 80;
  std::string list = "[";
  size_t line_begins = 0;
  for (const std::string& text : texts) {
    const bool wraps = list.size() - line_begins + text.size() > kWidth;
    if (list.size() > 1) list += wraps ? ",\n                  " : ", ";
    if (wraps) line_begins = list.size();
    list += Scalar(text);
  }
  return list + "]";
}

std::string NameFor(const std::string& path) {
  std::string stem = absl::AsciiStrToLower(std::filesystem::path(path).filename().string());
  stem = stem.substr(0, stem.find('.')).substr(0, 40);
  std::ranges::replace_if(
      stem, [](char c) { return !absl::ascii_isalnum(c); }, '-');
  const std::string name = absl::StrJoin(absl::StrSplit(stem, '-', absl::SkipEmpty()), "-");
  return name.empty() ? "job" : absl::ascii_isalpha(name[0]) ? name : "job-" + name;
}

class Draft {
 public:
  Draft(const Survey& survey, const pb::DataSpec& data) : survey_(survey), data_(data) {}

  absl::StatusOr<std::string> Write() {
    if (survey_.records == 0) return Invalid("there are no records");
    if (survey_.classes.size() < 2)
      return Invalid("every label that was read is %s, so there is nothing to learn",
                     Quoted(survey_.classes.begin()->first));
    if (has_classes() &&
        (survey_.has_more_classes || 2 * std::ssize(survey_.classes) > survey_.records)) {
      return Invalid(
          "the label %s is not a number, and has too many values to be a class, such as %s. Choose "
          "another, or "
          "write the manifest with model.task multiclass or with label.positive",
          Quoted(survey_.label), Quoted(survey_.classes.begin()->first));
    }
    Add("# From %s%s.", survey_.saw_all ? "" : "a sample of ", Counted(survey_.records, "record"));
    Add("apiVersion: shoal.dev/v1\nkind: ShoalJob\nmetadata:\n  name: %s\nspec:\n  data:",
        Scalar(NameFor(data_.train(0))));
    Add("    train: [%s]", Scalar(data_.train(0)));
    if (CanHoldOut()) Add("    evalFraction: %g", survey_.records < 100'000 ? 0.2 : 0.05);
    if (!data_.columns().empty())
      Add("    columns: %s", List({data_.columns().begin(), data_.columns().end()}));
    if (data_.has_decimal_mark())
      Add("    decimalMark: %s", pb::DataSpec::DecimalMark_Name(data_.decimal_mark()));
    WriteLabel();
    if (!is_sparse()) SHOAL_RETURN_IF_ERROR(WriteFeatures());
    WriteModelAndTraining();
    return text_;
  }

 private:
  template <typename... Args>
  void Add(const absl::FormatSpec<Args...>& format, const Args&... args) {
    text_ += absl::StrFormat(format, args...) + "\n";
  }

  bool is_sparse() const { return data_.label().columns().empty(); }
  bool is_binary() const { return survey_.classes.size() == 2; }
  bool has_classes() const { return !is_binary() && !survey_.label_is_numeric; }
  bool is_regression() const { return !is_binary() && !has_classes(); }
  const std::pair<const std::string, int64_t>& rarest() const {
    return *std::ranges::min_element(survey_.classes, {},
                                     &std::pair<const std::string, int64_t>::second);
  }

  // A share with one class only would fail the job.
  bool CanHoldOut() const {
    return (is_binary() ? rarest().second : survey_.records) >=
           (survey_.records < 100'000 ? 30 : 200);
  }

  void WriteLabel() {
    std::vector<std::string> parts;
    if (!is_sparse()) parts.push_back("columns: " + List({survey_.label}));
    if (is_binary() && !survey_.label_is_yes_or_no)
      parts.push_back("positive: " + List({rarest().first}));
    if (!parts.empty()) Add("    label: {%s}", absl::StrJoin(parts, ", "));
  }

  absl::Status WriteFeatures() {
    Add("    features:");
    std::map<std::string, std::vector<std::string>> remarked;
    for (const SurveyedColumn& column : survey_.columns) {
      if (column.remark.empty()) continue;
      remarked[(column.kind == Kind::kUseless ? "Left out, since " : "Read as an id, since ") +
               column.remark]
          .push_back(Quoted(column.name));
    }
    for (const auto& [remark, names] : remarked)
      Add("      # %s: %s", remark, absl::StrJoin(names, ", "));
    const size_t before = text_.size();
    WriteFeature("numeric", "", [](const auto& column) { return column.kind == Kind::kNumbers; });
    WriteFeature("numeric", "transform: log1p",
                 [](const auto& column) { return column.kind == Kind::kLongTailed; });
    // Buckets learn what a straight line cannot, given enough records for each.
    if (const int buckets = static_cast<int>(std::min<int64_t>(survey_.records / 250, 32));
        buckets >= 2) {
      WriteFeature(
          "numeric",
          absl::StrFormat("transform: bucketize\n        buckets: %d", std::max(buckets, 8)),
          [](const auto& column) {
            return (column.kind == Kind::kNumbers || column.kind == Kind::kLongTailed) &&
                   column.distinct > 2;
          });
    }
    WriteFeature("categorical", "", [](const auto& column) {
      return column.kind == Kind::kIds && column.separator.empty();
    });
    WriteFeature("categorical", "separator: \"|\"",
                 [](const auto& column) { return !column.separator.empty(); });
    return text_.size() > before ? absl::OkStatus() : Invalid("no column but the label is of use");
  }

  void WriteFeature(const char* type, const std::string& settings,
                    const std::function<bool(const SurveyedColumn&)>& belongs) {
    std::vector<std::string> names;
    for (const SurveyedColumn& column : survey_.columns) {
      if (belongs(column)) names.push_back(column.name);
    }
    if (names.empty()) return;
    Add("      - type: %s\n        columns: %s", type, List(names));
    if (!settings.empty()) Add("        %s", settings);
  }

  void WriteModelAndTraining() {
    const int64_t records = survey_.records;
    // A model learns rare ids by heart if it sees them often.
    const bool has_rare_ids = std::ranges::any_of(survey_.columns, [&](const auto& column) {
      return column.kind == Kind::kIds && column.distinct > 50 && column.distinct > records / 10;
    });
    const int batch = records < 2000 ? 32 : records < 20'000 ? 64 : survey_.saw_all ? 256 : 512;
    constexpr double kSteps = 600;
    int epochs = static_cast<int>(
        std::clamp(std::ceil(kSteps * batch / static_cast<double>(records)), 2.0, 50.0));
    double rate = has_rare_ids || is_regression() ? 0.02 : 0.05;
    if (has_rare_ids) epochs = 2;
    if (is_regression()) epochs *= 3;
    if (!survey_.saw_all) epochs = 1;

    // Adagrad's steps do not grow with the labels, and no rate suits an MLP whose output is huge.
    const double scale = is_regression() ? survey_.label_deviation : 1;
    const bool is_linear = is_sparse() || scale > 100 || scale < 0.01;
    if (is_linear) rate *= is_regression() ? 10 * scale : 1;
    Add("  model:\n    type: %s", is_linear ? "linear" : "wideDeep");
    if (!is_binary()) Add("    task: %s", has_classes() ? "multiclass" : "regression");
    if (!is_linear)
      Add("    embeddingDim: %d\n    hidden: %s", records < 20'000 ? 4 : 8,
          survey_.saw_all ? "[64, 32]" : "[256, 128]");
    Add("  training:\n    epochs: %d\n    batchSize: %d\n    optimizer:\n      learningRate: %.2g",
        epochs, batch, rate);
    if (scale < 0.01) Add("      initialAccumulator: %.1g", 0.1 * scale * scale);
  }

  const Survey& survey_;
  const pb::DataSpec& data_;
  std::string text_;
};

absl::Status PrintManifest(const Init& command, pb::DataSpec data) {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<pb::DataFile> files,
                         ExpandEntry(AnyFileSystem(), command.entry));
  const absl::StatusOr<Survey> survey = SurveyFiles(AnyFileSystem(), files, data);
  if (!survey.ok()) {
    return Invalid(
        "%s",
        absl::StrReplaceAll(
            survey.status().message(),
            {{"the manifest needs spec.data.label.columns and spec.data.features",
              "it needs --label"},
             {"leave out spec.data.label.columns and spec.data.features", "leave out --label"},
             {"spec.data.columns", "--columns"},
             {"spec.data.decimalMark", "--decimal-mark"}}));
  }
  // So that it works wherever it is saved.
  std::error_code unused;
  data.add_train(
      IsOnS3(command.entry)
          ? command.entry
          : std::filesystem::absolute(command.entry, unused).lexically_normal().string());
  absl::StatusOr<std::string> manifest = Draft(*survey, data).Write();
  SHOAL_RETURN_IF_ERROR(
      Within(command.entry, manifest.ok() ? ParseJob(*manifest).status() : manifest.status()));
  return Print(*manifest);
}

}  // namespace

Exit Init::Execute() const {
  pb::DataSpec data;
  if (!label.empty()) data.mutable_label()->add_columns(label);
  if (!decimal_mark.empty())
    data.set_decimal_mark(decimal_mark == "comma" ? pb::DataSpec::comma : pb::DataSpec::point);
  data.mutable_columns()->Add(columns.begin(), columns.end());
  if (const absl::Status bad = ExpandRanges("--columns", *data.mutable_columns()); !bad.ok())
    return Finish(bad, Exit::kBadUsage);
  return Finish(PrintManifest(*this, std::move(data)));
}

}  // namespace shoal::cli

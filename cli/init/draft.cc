#include "cli/init/draft.h"

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "cli/init/trial.h"
#include "lib/base/proto_json.h"
#include "lib/base/text.h"
#include "lib/spec/yaml.h"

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

// YAML takes some of these characters for line breaks, which would end a comment, and refuses the
// rest. Quoted() and Dump() let them through. Their escapes hold in quotes, and do no harm
// elsewhere.
std::string WithoutSpecialCharacters(const std::string& yaml) {
  std::map<std::string, std::string> escapes = {{"\x7f", "\\u007f"},   {"\u2028", "\\u2028"},
                                                {"\u2029", "\\u2029"}, {"\ufeff", "\\ufeff"},
                                                {"\ufffe", "\\ufffe"}, {"\uffff", "\\uffff"}};
  for (int control = 0x80; control < 0xa0; ++control)
    escapes[{'\xc2', static_cast<char>(control)}] = absl::StrFormat("\\u%04x", control);
  return absl::StrReplaceAll(yaml, escapes);
}

class Draft {
 public:
  Draft(const Survey& survey, const Target& target, const Choice& choice)
      : survey_(survey), target_(target), choice_(choice), recipe_(choice.recipe) {}

  std::string Write(const pb::DataSpec& data, const std::optional<EncodingGuess>& guess) {
    Add("# From %s%s.%s", survey_.saw_all ? "" : "a sample of ",
        Counted(survey_.records(), "record"),
        is_retrieval()
            ? ""
            : absl::StrFormat(" The features, model and rates did best of %s on held-out records.",
                              Counted(choice_.trials, "trial")));
    Add("apiVersion: shoal.dev/v1\nkind: ShoalJob\nmetadata:\n  name: %s\nspec:\n  data:",
        Scalar(NameFor(data.train(0))));
    Add("    train: %s", List({data.train().begin(), data.train().end()}));
    if (HeldOutShare() > 0) Add("    evalFraction: %g", HeldOutShare());
    if (guess) {
      Add("    # The encoding is a guess, by which the data has %s.", Quoted(guess->example));
      Add("    # If that is garbled, run shoal init again with --encoding.");
    }
    if (data.has_encoding()) Add("    encoding: %s", Scalar(data.encoding()));
    if (!data.columns().empty())
      Add("    columns: %s", List({data.columns().begin(), data.columns().end()}));
    if (data.has_format()) Add("    format: %s", pb::DataSpec::Format_Name(data.format()));
    if (data.has_separator()) Add("    separator: %s", Scalar(data.separator()));
    if (data.has_decimal_mark())
      Add("    decimalMark: %s", pb::DataSpec::DecimalMark_Name(data.decimal_mark()));
    if (!is_retrieval()) WriteLabel();
    if (!survey_.is_sparse) WriteFeatures();
    WriteModel();
    if (is_retrieval()) {
      WriteRetrieval();
    } else {
      WriteTraining();
    }
    if (survey_.saw_all) {
      Add("  worker:\n    replicas: 1  # Enough for this data, and every run gives the same "
          "model.");
      Add("  ps:\n    partitions: 8  # So few are quick to save. It is also the most ps.");
    }
    return WithoutSpecialCharacters(text_);
  }

 private:
  bool is_retrieval() const { return target_.task == pb::ModelSpec::retrieval; }

  template <typename... Args>
  void Add(const absl::FormatSpec<Args...>& format, const Args&... args) {
    text_ += absl::StrFormat(format, args...) + "\n";
  }

  // A share with one class only would fail the job, and a tiny one would stop it by luck. A large
  // one costs more in training than it gains in stopping.
  double HeldOutShare() const {
    const int64_t records = survey_.records();
    const auto positives = std::ranges::count(target_.labels, 1);
    const int64_t uncommon =
        records - (target_.task == pb::ModelSpec::binary && !target_.has_chances
                       ? std::max(positives, records - positives)
                       : std::ranges::max(survey_.classes, {}, &Survey::Class::records).records);
    if (records < 500 || uncommon < 100) return 0;
    return records >= 2000 && uncommon >= 300 ? 0.05 : 0.1;
  }

  void WriteLabel() {
    std::vector<std::string> parts;
    if (!survey_.is_sparse) parts.push_back("columns: " + List({survey_.label}));
    if (target_.needs_positive) parts.push_back("positive: " + List({target_.positive}));
    if (target_.task == pb::ModelSpec::binary && !target_.has_chances) {
      Add("    # The positive class, whose chance is predicted, is %s, since %s.",
          Quoted(target_.positive), target_.why_positive);
      Add("    # To overrule that, set label.positive to [%s].", Dump(target_.negative));
    }
    if (survey_.unlabelled > 0) {
      Add("    # Records without a label are left out, and there were %s among those read.",
          WithCommas(survey_.unlabelled));
      Add("    # If a mark such as NA is a class after all, list the classes in model.classes.");
      parts.emplace_back("skipMissing: true");
    }
    if (!parts.empty()) Add("    label: {%s}", absl::StrJoin(parts, ", "));
  }

  std::string RemarkOn(const SurveyedColumn& column) const {
    if (column.kind == Kind::kUseless) return "Left out, since " + column.remark;
    if (column.feature_type) return "";
    const bool is_id = recipe_.reading.Makes(column, Use::kIds);
    if (recipe_.reading.Makes(column, Use::kStandardized) ||
        recipe_.reading.Makes(column, Use::kLogarithm)) {
      if (is_id) return "Read as an id as well as an amount, since its whole numbers recur";
      return column.recurs ? "Read as an amount, since its whole numbers did no better as ids" : "";
    }
    return column.remark.empty() ? "" : "Read as an id, since " + column.remark;
  }

  void WriteRemarks() {
    constexpr size_t kWidth = 100;
    std::map<std::string, std::vector<std::string>> remarked;
    for (const SurveyedColumn& column : survey_.columns)
      remarked[RemarkOn(column)].push_back(Dump(column.sample.name));
    remarked.erase("");
    for (const auto& [remark, names] : remarked) {
      std::string line = "      # " + remark + ": " + names[0];
      for (const std::string& name : std::span(names).subspan(1)) {
        line += ",";
        if (line.size() + name.size() + 2 > kWidth) Add("%s", std::exchange(line, "      #  "));
        line += " " + name;
      }
      Add("%s", line);
    }
    Add("      # To overrule a guess, list the column as categorical for ids, or numeric for "
        "amounts.");
  }

  void WriteFeatures() {
    Add("    features:");
    WriteRemarks();
    WriteFeature(Use::kStandardized, "");
    WriteFeature(Use::kLogarithm, "transform: log1p");
    WriteFeature(Use::kBuckets, absl::StrFormat("transform: bucketize\n        buckets: %d",
                                                recipe_.reading.buckets));
    WriteFeature(Use::kIds, "");
    WriteOtherFeatures();
    if (is_retrieval())
      Add("      - type: categorical\n        columns: %s", List({survey_.label}));
  }

  // Columns with the same settings share an entry.
  void WriteFeature(Use use, const std::string& settings) {
    std::map<std::string, std::vector<std::string>> names_by_own_settings;
    for (const SurveyedColumn& column : survey_.columns) {
      if (!recipe_.reading.Makes(column, use) || column.feature_type) continue;
      const std::string own = use != Use::kIds ? MissingOf(column)
                              : column.separator.empty()
                                  ? ""
                                  : "\n        separator: " + Dump(column.separator);
      names_by_own_settings[own].push_back(column.sample.name);
    }
    for (const auto& [own, names] : names_by_own_settings) {
      Add("      - type: %s\n        columns: %s%s", use == Use::kIds ? "categorical" : "numeric",
          List(names), own);
      if (!settings.empty()) Add("        %s", settings);
    }
  }

  static std::string MissingOf(const SurveyedColumn& column) {
    if (column.missing.empty()) return "";
    return "\n        # These odd cells are taken to mean that there is no value.\n        "
           "missing: " +
           List(column.missing);
  }

  // The elements of a vector follow each other in the survey, and so do the parts of a time.
  void WriteOtherFeatures() {
    const auto& columns = survey_.columns;
    for (auto first = columns.begin(), end = first; first != columns.end(); first = end) {
      end = std::find_if(first, columns.end(), [&](const SurveyedColumn& column) {
        return column.sample.name != first->sample.name ||
               column.feature_type != first->feature_type;
      });
      if (!first->feature_type) continue;
      Add("      - type: %s\n        columns: %s%s",
          pb::FeatureSpec::Type_Name(*first->feature_type), List({first->sample.name}),
          MissingOf(*first));
      if (first->feature_type == pb::FeatureSpec::vector) Add("        size: %d", end - first);
      if (first->feature_type != pb::FeatureSpec::time) continue;
      std::vector<std::string> parts;
      for (const SurveyedColumn& one : std::span(first, end))
        parts.push_back(pb::FeatureSpec::TimePart_Name(one.part));
      Add("        parts: %s", List(parts));
    }
  }

  void WriteModel() {
    const std::string& task = pb::ModelSpec::Task_Name(target_.task);
    Add("  model:");
    if (!target_.why_task.empty()) {
      std::vector<std::string> others = {"binary", "multiclass", "regression"};
      std::erase(others, task);
      if (survey_.classes.size() == 2) std::erase(others, "multiclass");  // It would be the same.
      Add("    # The task is %s, since %s.", task, target_.why_task);
      Add("    # To overrule that, run shoal init again with --task %s.",
          absl::StrJoin(others, " or --task "));
    }
    Add("    task: %s\n    type: %s", task, pb::ModelSpec::Type_Name(recipe_.model));
    if (recipe_.model != pb::ModelSpec::linear) Add("    embeddingDim: %d", recipe_.embedding_dim);
    if (recipe_.has_layers()) Add("    hidden: [%s]", absl::StrJoin(recipe_.hidden, ", "));
  }

  // The rest of the model, and its training.
  void WriteRetrieval() {
    Add("    # After the candidate's id, list any other columns that describe the candidate.");
    Add("    candidate: %s\n  training:", List({survey_.label}));
    Add("    epochs: 20");
    if (HeldOutShare() > 0) Add("    earlyStopping: {patience: 2}");
  }

  void WriteTraining() {
    // As many steps as the trial took are fewer epochs of more data.
    const auto best =
        static_cast<int>(1 + (choice_.best_epoch * survey_.records() - 1) / survey_.records_met);
    Add("  training:");
    if (HeldOutShare() > 0) {
      Add("    epochs: %d  # At most. The model of the best one is kept.", 2 * best + 2);
      Add("    earlyStopping: {patience: %d}", PatienceFor(recipe_, best));
    } else {
      Add("    # Too few records, or too few of a class, to hold any out. It stops where its trial "
          "did best.");
      Add("    epochs: %d", best);
    }
    Add("    batchSize: %d\n    optimizer:", recipe_.batch_size);
    if (recipe_.model == pb::ModelSpec::linear) {
      Add("      learningRate: %.2g\n      initialAccumulator: %g", recipe_.wide.rate,
          recipe_.wide.accumulator);
    } else {
      Add("      learningRate: %.2g\n      overrides:", recipe_.deep.rate);
      Add("        wide: {learningRate: %.2g, initialAccumulator: %g}", recipe_.wide.rate,
          recipe_.wide.accumulator);
    }
  }

  const Survey& survey_;
  const Target& target_;
  const Choice& choice_;
  const Recipe& recipe_;
  std::string text_;
};

}  // namespace

std::string DraftManifest(const pb::DataSpec& data, const std::optional<EncodingGuess>& guess,
                          const Survey& survey, const Target& target, const Choice& choice) {
  return Draft(survey, target, choice).Write(data, guess);
}

}  // namespace shoal::cli

// `shoal init`: a manifest that suits a survey of the data.
#include <filesystem>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/commands.h"
#include "cli/init/draft.h"
#include "cli/init/encoding_guess.h"
#include "cli/init/search.h"
#include "cli/init/target.h"
#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/sources/file_list.h"
#include "lib/data/statistics/survey.h"
#include "lib/io/codecs.h"
#include "lib/spec/spec.h"
#include "lib/spec/spec_rules.h"

namespace shoal::cli {
namespace {

// The columns that the names stand for: in any letter case, or as the fields of a struct. A
// misspelt name is an error, since it might let in a column that gives the label away.
absl::StatusOr<std::set<std::string>> ColumnsNamed(const char* flag,
                                                   const std::vector<std::string>& given,
                                                   const Survey& survey) {
  google::protobuf::RepeatedPtrField<std::string> names(given.begin(), given.end());
  SHOAL_RETURN_IF_ERROR(ExpandRanges(flag, names));
  std::set<std::string> all = {survey.label};
  for (const SurveyedColumn& column : survey.columns) all.insert(column.sample.name);
  std::set<std::string> found;
  for (const std::string& name : names) {
    if (all.contains(name)) {
      found.insert(name);
      continue;
    }
    std::vector<std::string> alike;
    std::ranges::copy_if(all, std::back_inserter(alike), [&](const std::string& column) {
      return FoldCase(column + ".").starts_with(FoldCase(name + "."));
    });
    if (alike.empty()) {
      return Invalid("%s: there is no column %s; %s", flag, Quoted(name),
                     Suggestion(name, std::vector(all.begin(), all.end())));
    }
    found.insert(alike.begin(), alike.end());
  }
  return found;
}

absl::Status ChooseColumns(const Init& command, Survey& survey) {
  if (survey.is_sparse && !(command.use.empty() && command.ignore.empty()))
    return Invalid("libsvm and libffm have no columns to choose among");
  SHOAL_ASSIGN_OR_RETURN(const auto used, ColumnsNamed("--use", command.use, survey));
  SHOAL_ASSIGN_OR_RETURN(const auto ignored, ColumnsNamed("--ignore", command.ignore, survey));
  std::erase_if(survey.columns, [&](const SurveyedColumn& column) {
    const std::string& name = column.sample.name;
    return ignored.contains(name) || (!used.empty() && !used.contains(name));
  });
  return absl::OkStatus();
}

// mf takes nothing but ids. twoTower has no trials to tell a user's number from an amount, and an
// amount loses less by being taken for an id.
void FavourIds(pb::ModelSpec::Type model, Survey& survey) {
  for (SurveyedColumn& column : survey.columns) {
    if (column.kind == SurveyedColumn::Kind::kUseless || column.feature_type) continue;
    if (model == pb::ModelSpec::mf || (model == pb::ModelSpec::twoTower && column.recurs))
      column.kind = SurveyedColumn::Kind::kIds;
  }
}

absl::Status CheckForUsableColumn(const Survey& survey) {
  if (survey.columns.empty()) {
    return survey.is_sparse
               ? Invalid("no record has an index with a value, so there is nothing to learn from")
               : Invalid("it has no column but the label, so there is nothing to learn from");
  }
  std::map<std::string, std::vector<std::string>> names_by_reason;
  for (const SurveyedColumn& column : survey.columns) {
    if (column.kind != SurveyedColumn::Kind::kUseless) return absl::OkStatus();
    names_by_reason[column.remark].push_back(Quoted(column.sample.name));
  }
  constexpr size_t kMostListed = 5;
  std::vector<std::string> reasons;
  for (auto& [reason, names] : names_by_reason) {
    if (names.size() > kMostListed) {
      names.resize(kMostListed);
      names.emplace_back("...");
    }
    if (reasons.size() < kMostListed) reasons.push_back(absl::StrJoin(names, ", ") + ": " + reason);
  }
  return Invalid(
      "no column but the label is of use. %s. To train on one anyway, write the manifest with it "
      "in "
      "spec.data.features",
      absl::StrJoin(reasons, ". "));
}

absl::StatusOr<std::string> ManifestFor(const Init& command, const pb::DataSpec& data,
                                        const std::optional<EncodingGuess>& guess, Survey& survey) {
  SHOAL_RETURN_IF_ERROR(ChooseColumns(command, survey));
  std::optional<pb::ModelSpec::Type> model;
  if (pb::ModelSpec::Type given{}; pb::ModelSpec::Type_Parse(command.model, &given)) model = given;
  if (model) FavourIds(*model, survey);
  std::optional<pb::ModelSpec::Task> task;
  if (pb::ModelSpec::Task given{}; pb::ModelSpec::Task_Parse(command.task, &given)) task = given;
  if (model == pb::ModelSpec::twoTower) {
    if (task || survey.is_sparse)
      return Invalid("twoTower takes the candidate's id as --label, and no --task");
    task = pb::ModelSpec::retrieval;
  }
  SHOAL_ASSIGN_OR_RETURN(const Target target, ChooseTarget(survey, task));
  SHOAL_RETURN_IF_ERROR(CheckForUsableColumn(survey));
  SHOAL_ASSIGN_OR_RETURN(const Choice choice, SearchRecipes(survey, target, model));
  std::string manifest = DraftManifest(data, guess, survey, target, choice);
  SHOAL_RETURN_IF_ERROR(ParseJob(manifest).status());
  return manifest;
}

absl::Status PrintManifest(const Init& command, pb::DataSpec data) {
  std::vector<pb::DataFile> files;
  for (const std::string& entry : command.entries) {
    SHOAL_ASSIGN_OR_RETURN(const auto listed, ExpandEntry(AnyFileSystem(), entry));
    files.insert(files.end(), listed.begin(), listed.end());
  }
  absl::StatusOr<Survey> survey = SurveyFiles(AnyFileSystem(), files, data);
  std::optional<EncodingGuess> guess;
  if (const auto path = FileInAnotherEncoding(survey.status()); path && !data.has_encoding()) {
    SHOAL_ASSIGN_OR_RETURN(guess, GuessEncoding(AnyFileSystem(), *path));
  }
  if (guess) {
    data.set_encoding(guess->encoding);
    survey = SurveyFiles(AnyFileSystem(), files, data);
  }
  if (!survey.ok()) {
    return Invalid(
        "%s",
        absl::StrReplaceAll(
            survey.status().message(),
            {{"the manifest needs spec.data.label.columns and spec.data.features",
              "it needs --label"},
             {"leave out spec.data.label.columns and spec.data.features", "leave out --label"},
             {"spec.data.encoding or --encoding", "--encoding"},
             {"spec.data.columns", "--columns"},
             {"spec.data.format", "--format"},
             {"spec.data.separator", "--separator"},
             {"spec.data.decimalMark", "--decimal-mark"}}));
  }
  // So that it works wherever it is saved.
  std::error_code unused;
  for (const std::string& entry : command.entries) {
    data.add_train(IsRemote(entry)
                       ? entry
                       : std::filesystem::absolute(entry, unused).lexically_normal().string());
  }
  const absl::StatusOr<std::string> manifest = ManifestFor(command, data, guess, *survey);
  SHOAL_RETURN_IF_ERROR(Within(absl::StrJoin(command.entries, ", "), manifest.status()));
  return Print(*manifest);
}

}  // namespace

Exit Init::Execute() const {
  pb::DataSpec data;
  if (!label.empty()) data.mutable_label()->add_columns(label);
  if (!decimal_mark.empty())
    data.set_decimal_mark(decimal_mark == "comma" ? pb::DataSpec::comma : pb::DataSpec::point);
  if (pb::DataSpec::Format named{}; pb::DataSpec::Format_Parse(format, &named))
    data.set_format(named);
  if (!separator.empty()) data.set_separator(separator);
  if (const absl::Status bad = CompleteSeparator("--separator", data); !bad.ok())
    return Finish(bad, Exit::kBadUsage);
  if (!encoding.empty()) data.set_encoding(encoding);
  data.mutable_columns()->Add(columns.begin(), columns.end());
  if (const absl::Status bad = ExpandRanges("--columns", *data.mutable_columns()); !bad.ok())
    return Finish(bad, Exit::kBadUsage);
  return Finish(PrintManifest(*this, std::move(data)));
}

}  // namespace shoal::cli

// `shoal init`: a manifest that suits a survey of the data.
#include <filesystem>
#include <map>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "cli/commands.h"
#include "cli/init/draft.h"
#include "cli/init/encoding_guess.h"
#include "cli/init/search.h"
#include "cli/init/target.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/sources/file_list.h"
#include "lib/data/statistics/survey.h"
#include "lib/io/codecs.h"
#include "lib/spec/spec.h"
#include "lib/spec/spec_rules.h"

namespace shoal::cli {
namespace {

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
                                        const std::optional<EncodingGuess>& guess,
                                        const Survey& survey) {
  std::optional<pb::ModelSpec::Task> task;
  if (pb::ModelSpec::Task given{}; pb::ModelSpec::Task_Parse(command.task, &given)) task = given;
  SHOAL_ASSIGN_OR_RETURN(const Target target, ChooseTarget(survey, task));
  SHOAL_RETURN_IF_ERROR(CheckForUsableColumn(survey));
  SHOAL_ASSIGN_OR_RETURN(const Choice choice, SearchRecipes(survey, target));
  std::string manifest = DraftManifest(data, guess, survey, target, choice);
  SHOAL_RETURN_IF_ERROR(ParseJob(manifest).status());
  return manifest;
}

absl::Status PrintManifest(const Init& command, pb::DataSpec data) {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<pb::DataFile> files,
                         ExpandEntry(AnyFileSystem(), command.entry));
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
             {"spec.data.decimalMark", "--decimal-mark"}}));
  }
  // So that it works wherever it is saved.
  std::error_code unused;
  data.add_train(
      IsRemote(command.entry)
          ? command.entry
          : std::filesystem::absolute(command.entry, unused).lexically_normal().string());
  const absl::StatusOr<std::string> manifest = ManifestFor(command, data, guess, *survey);
  SHOAL_RETURN_IF_ERROR(Within(command.entry, manifest.status()));
  return Print(*manifest);
}

}  // namespace

Exit Init::Execute() const {
  pb::DataSpec data;
  if (!label.empty()) data.mutable_label()->add_columns(label);
  if (!decimal_mark.empty())
    data.set_decimal_mark(decimal_mark == "comma" ? pb::DataSpec::comma : pb::DataSpec::point);
  if (!encoding.empty()) data.set_encoding(encoding);
  data.mutable_columns()->Add(columns.begin(), columns.end());
  if (const absl::Status bad = ExpandRanges("--columns", *data.mutable_columns()); !bad.ok())
    return Finish(bad, Exit::kBadUsage);
  return Finish(PrintManifest(*this, std::move(data)));
}

}  // namespace shoal::cli

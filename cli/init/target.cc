#include "cli/init/target.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>
#include <tuple>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/spec.h"

namespace shoal::cli {
namespace {

using Class = Survey::Class;
using Classes = std::vector<Class>;

bool IsText(const Class& one) { return std::isnan(one.number); }

// Whether a job can read the labels without `label.positive`, and finds both answers.
bool AreYesAndNo(const Classes& classes) {
  const auto yes = std::ranges::count(classes, std::optional(true), &Class::is_yes);
  const auto no = std::ranges::count(classes, std::optional(false), &Class::is_yes);
  return yes > 0 && no > 0 && yes + no == std::ssize(classes);
}

bool AreChances(const Classes& classes) {
  return classes.size() > 2 && std::ranges::all_of(classes, [](const Class& one) {
           return 0 <= one.number && one.number <= 1;
         });
}

std::vector<std::string> WordsOf(const std::string& text) {
  std::string spaced = absl::AsciiStrToLower(text);
  std::ranges::replace_if(spaced, absl::ascii_ispunct, ' ');
  return absl::StrSplit(spaced, ' ', absl::SkipEmpty());
}

bool HasWord(const std::string& text, const std::set<std::string>& words) {
  return std::ranges::any_of(WordsOf(text), [&](const auto& word) { return words.contains(word); });
}

// As with Y and N, "spam" and "not spam", or "paid" and "unpaid".
bool Affirms(const std::string& one, const std::string& other) {
  static const std::set<std::string> denials = {"n",     "no",  "not", "non",     "none",
                                                "false", "off", "neg", "negative"};
  const std::vector<std::string> words = WordsOf(one);
  const std::vector<std::string> others = WordsOf(other);
  if (words.size() == 1 && others.size() == 1) {
    if (words[0] == "t" && others[0] == "f") return true;  // But F beside M is no denial.
    for (const char* prefix : {"un", "non", "not", "no", "in", "dis"}) {
      if (others[0] == prefix + words[0]) return true;
    }
  }
  return HasWord(other, denials) && !HasWord(one, denials);
}

// Of two classes, and why.
std::pair<size_t, const char*> PositiveOf(const Classes& two) {
  if (!IsText(two[0]) && !IsText(two[1]))
    return {two[1].number > two[0].number ? 1 : 0, "it is the greater"};
  for (const size_t at : {0, 1}) {
    if (Affirms(two[at].name, two[1 - at].name)) return {at, "the other is its denial"};
  }
  const auto rank = [&](size_t at) { return std::tie(two[at].records, two[1 - at].name); };
  return {rank(1) < rank(0) ? 1 : 0, "it is no commoner than the other"};
}

// Why a few whole numbers stand for classes, or nothing. Ratings begin at 1, and counts thin out.
std::string WhyClasses(const Survey& survey) {
  const Classes& classes = survey.classes;
  const auto is_whole = [](const Class& one) { return one.number == std::floor(one.number); };
  if (!std::ranges::all_of(classes, is_whole) || 5 * std::ssize(classes) > survey.records())
    return "";
  if (HasWord(survey.label, {"class", "category", "type", "kind", "species", "digit", "id"}))
    return "the label is named like a class";
  constexpr size_t kFew = 30;
  const auto [lowest, highest] = std::ranges::minmax(classes, {}, &Class::number);
  const auto [rarest, commonest] = std::ranges::minmax(classes, {}, &Class::records);
  const bool count_from_zero =
      lowest.number == 0 && highest.number + 1 == static_cast<double>(classes.size());
  return classes.size() <= kFew && count_from_zero && 3 * rarest.records > commonest.records
             ? "the labels count from 0, and each is about as common as the rest"
             : "";
}

absl::Status GuessTask(const Survey& survey, Target& target) {
  const Classes& classes = survey.classes;
  const auto text = std::ranges::find_if(classes, IsText);
  if (classes.size() == 2 || (text != classes.end() && AreYesAndNo(classes))) {
    target.task = pb::ModelSpec::binary;
    target.why_task = "the label has two values";
  } else if (AreChances(classes) &&
             HasWord(survey.label, {"rate", "ctr", "cvr", "probability", "prob", "chance"})) {
    target.task = pb::ModelSpec::binary;
    target.why_task = "the label is named like a chance, and lies between 0 and 1";
  } else if (text == classes.end()) {
    const std::string why = WhyClasses(survey);
    target.task = why.empty() ? pb::ModelSpec::regression : pb::ModelSpec::multiclass;
    target.why_task = why.empty() ? "the labels are numbers" : why;
  } else {
    constexpr size_t kMostGuessed = 100;
    if (classes.size() > kMostGuessed || 2 * std::ssize(classes) > survey.records()) {
      return Invalid(
          "the label %s is not a number, and has too many values to be a class, such as %s. Choose "
          "another, or add --task multiclass",
          Quoted(survey.label), Quoted(text->name));
    }
    target.task = pb::ModelSpec::multiclass;
    target.why_task = "the label has several values, and not all are numbers";
  }
  return absl::OkStatus();
}

// These three return what each class is as a label.

absl::StatusOr<std::vector<double>> AsBinary(const Survey& survey, Target& target) {
  const Classes& classes = survey.classes;
  std::vector<double> values(classes.size());
  if (AreChances(classes) && !AreYesAndNo(classes)) {
    std::ranges::transform(classes, values.begin(), &Class::number);
    target.has_chances = true;
    return values;
  }
  if (AreYesAndNo(classes)) {
    std::ranges::transform(classes, values.begin(),
                           [](const Class& one) { return one.is_yes == true; });
    target.why_positive = "it means yes";
  } else if (classes.size() == 2) {
    const auto [positive, why] = PositiveOf(classes);
    values[positive] = 1;
    target.why_positive = why;
    target.needs_positive = true;
  } else {
    return Invalid(
        "--task binary needs two classes, but the label %s has %s, such as %s, %s and %s. Choose "
        "another task, or write the manifest with label.positive",
        Quoted(survey.label), WithCommas(std::ssize(classes)), Quoted(classes[0].name),
        Quoted(classes[1].name), Quoted(classes[2].name));
  }
  target.positive = classes[std::ranges::find(values, 1) - values.begin()].name;
  target.negative = classes[std::ranges::find(values, 0) - values.begin()].name;
  return values;
}

absl::StatusOr<std::vector<double>> AsMulticlass(const Survey& survey, Target& target) {
  target.outputs = survey.classes.size();
  if (target.outputs > kMostClasses) {
    return Invalid("--task multiclass takes at most %s classes, but the label %s has %s",
                   WithCommas(kMostClasses), Quoted(survey.label),
                   WithCommas(std::ssize(survey.classes)));
  }
  std::vector<double> values(target.outputs);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

absl::StatusOr<std::vector<double>> AsRegression(const Survey& survey) {
  std::vector<double> values;
  for (const Class& one : survey.classes) {
    if (IsText(one)) {
      return Invalid(
          "--task regression needs numbers, but the label %s has %s. Mend that, or choose another "
          "task",
          Quoted(survey.label), Quoted(one.name));
    }
    values.push_back(one.number);
  }
  return values;
}

}  // namespace

absl::StatusOr<Target> ChooseTarget(const Survey& survey, std::optional<pb::ModelSpec::Task> task) {
  if (survey.records() == 0) return Invalid("there are no records");
  if (survey.classes.size() < 2) {
    return Invalid("every label that was read is %s, so there is nothing to learn",
                   Quoted(survey.classes[0].name));
  }
  if (task == pb::ModelSpec::retrieval) return Target{.task = *task};
  Target target;
  if (task) {
    target.task = *task;
  } else {
    SHOAL_RETURN_IF_ERROR(GuessTask(survey, target));
  }
  SHOAL_ASSIGN_OR_RETURN(const std::vector<double> values,
                         target.task == pb::ModelSpec::binary       ? AsBinary(survey, target)
                         : target.task == pb::ModelSpec::multiclass ? AsMulticlass(survey, target)
                                                                    : AsRegression(survey));
  for (const uint32_t at : survey.labels) target.labels.push_back(values[at]);
  return target;
}

}  // namespace shoal::cli

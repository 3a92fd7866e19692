#include "lib/spec/label_rules.h"

#include <set>

#include "absl/strings/ascii.h"
#include "lib/base/text.h"
#include "lib/spec/misplaced.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

// `Owner` is the model or a head, and `path` is its own.
template <typename Owner>
absl::Status CheckClasses(const std::string& path, const Owner& owner) {
  if (owner.classes().empty()) return absl::OkStatus();
  if (owner.task() != pb::ModelSpec::multiclass) {
    return Invalid("%s.classes: only a multiclass task has them, but %s.task is %s", path, path,
                   pb::ModelSpec::Task_Name(owner.task()));
  }
  if (owner.classes_size() < 2 || std::cmp_greater(owner.classes_size(), kMostClasses)) {
    return Invalid("%s.classes: must list from 2 to %s, but lists %d", path,
                   WithCommas(kMostClasses), owner.classes_size());
  }
  std::set<std::string> seen;
  for (const std::string& name : owner.classes()) {
    if (name.empty()) return Invalid("%s.classes: a class's name may not be empty", path);
    if (!seen.insert(name).second)
      return Invalid("%s.classes: %s is listed twice", path, Quoted(name));
  }
  return absl::OkStatus();
}

absl::Status CheckTask(const pb::JobSpec& spec) {
  const pb::ModelSpec& model = spec.model();
  const std::string& task = pb::ModelSpec::Task_Name(model.task());
  const pb::LabelSpec& label = spec.data().label();
  if (model.task() != pb::ModelSpec::binary && !label.positive().empty()) {
    return Invalid("spec.data.label.positive: only a binary task has it, but spec.model.task is %s",
                   task);
  }
  if (model.task() != pb::ModelSpec::regression && label.columns_size() > 1) {
    return Invalid(
        "spec.data.label.columns: must name one column, but names %d; only a regression "
        "can have more, and spec.model.task is %s. List other labels in spec.model.heads",
        label.columns_size(), task);
  }
  return CheckClasses("spec.model", model);
}

absl::Status CheckHead(const pb::ModelSpec& model, int index) {
  constexpr size_t kLongestName = 60;
  const pb::HeadSpec& head = model.heads(index);
  const std::string field = absl::StrFormat("model.heads[%d]", index);
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (head.name().empty() || head.name().size() > kLongestName ||
      !std::ranges::all_of(head.name(), is_allowed)) {
    return Invalid("spec.%s.name: %s must be 1 to %d letters, digits and underscores", field,
                   Quoted(head.name()), kLongestName);
  }
  const auto earlier = std::ranges::subrange(model.heads().begin(), model.heads().begin() + index);
  if (std::ranges::count(earlier, head.name(), &pb::HeadSpec::name) > 0)
    return Invalid("spec.%s.name: %s is listed twice", field, Quoted(head.name()));
  for (const pb::HeadSpec& other : model.heads()) {
    if (other.task() != pb::ModelSpec::multiclass || !head.name().starts_with(other.name() + "_"))
      continue;
    return Invalid("spec.%s.name: %s could be taken for a class of the head %s; rename it", field,
                   Quoted(head.name()), Quoted(other.name()));
  }
  if (head.task() == pb::ModelSpec::retrieval)
    return Invalid("spec.%s.task: must be binary, regression or multiclass", field);
  const bool is_binary = head.task() == pb::ModelSpec::binary;
  constexpr const char* kOnlyBinary = "only a binary head has it";
  SHOAL_RETURN_IF_ERROR(
      Refuse({{!is_binary && !head.positive().empty(), field + ".positive", kOnlyBinary},
              {!is_binary && head.has_given(), field + ".given", kOnlyBinary}}));
  const auto given = std::ranges::find(earlier, head.given(), &pb::HeadSpec::name);
  if (head.has_given() && (given == earlier.end() || given->task() != pb::ModelSpec::binary)) {
    return Invalid("spec.%s.given: %s must name a binary head that is listed before this one",
                   field, Quoted(head.given()));
  }
  return CheckClasses("spec." + field, head);
}

}  // namespace

absl::Status CheckLabels(const pb::JobSpec& spec) {
  const pb::ModelSpec& model = spec.model();
  const pb::LabelSpec& label = spec.data().label();
  const bool has_label = !label.columns().empty() || !label.positive().empty();
  const bool has_heads = !model.heads().empty();
  const auto is_binary = [](const auto& owner) { return owner.task() == pb::ModelSpec::binary; };
  const bool has_negatives =
      has_heads ? std::ranges::any_of(model.heads(), is_binary) : is_binary(model);
  constexpr const char* kPairs = "a retrieval job's records are pairs, with no label";
  constexpr const char* kInHeads = "each of spec.model.heads has its own";
  SHOAL_RETURN_IF_ERROR(Refuse(
      {{IsRetrieval(spec) && has_heads, "model.heads", kPairs},
       {IsRetrieval(spec) && has_label, "data.label", kPairs},
       {has_heads && (has_label || label.has_skip_missing()), "data.label", kInHeads},
       {has_heads && !is_binary(model), "model.task", kInHeads},
       {has_heads && !model.classes().empty(), "model.classes", kInHeads},
       {has_heads && !spec.has_data(), "model.heads", "a job without spec.data has no labels"},
       {spec.data().has_negative_sampling() && !has_negatives, "data.negativeSampling",
        "only a binary task has negatives to sample"}}));
  for (int i = 0; i < model.heads_size(); ++i) SHOAL_RETURN_IF_ERROR(CheckHead(model, i));
  return CheckTask(spec);
}

}  // namespace shoal

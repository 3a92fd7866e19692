#include "lib/spec/evaluation_rules.h"

#include <set>

#include "lib/base/text.h"
#include "lib/spec/metric_names.h"
#include "lib/spec/misplaced.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

// Whether some label is one number for each record, by which a group's records can be ranked.
bool RanksRecords(const pb::JobSpec& spec) {
  const auto ranks = [](const auto& owner) {
    return owner.task() == pb::ModelSpec::binary || owner.task() == pb::ModelSpec::regression;
  };
  if (!spec.model().heads().empty()) return std::ranges::any_of(spec.model().heads(), ranks);
  return ranks(spec.model()) && spec.data().label().columns_size() <= 1;
}

// `Watch` is an EarlyStoppingSpec or a PlateauSpec.
template <typename Watch>
absl::Status CompleteWatch(const char* field, const pb::JobSpec& spec, int patience, Watch& watch) {
  const auto& heads = spec.model().heads();
  pb::ModelSpec::Task task = heads.empty() ? spec.model().task() : heads[0].task();
  if (watch.has_head()) {
    const auto head = std::ranges::find(heads, watch.head(), &pb::HeadSpec::name);
    if (head == heads.end()) {
      return Invalid("spec.training.%s.head: spec.model.heads has no %s", field,
                     Quoted(watch.head()));
    }
    task = head->task();
  }
  const std::vector<std::string> names = MetricsToWatch(spec, task);
  if (!watch.has_patience()) watch.set_patience(patience);
  if (!watch.has_metric()) watch.set_metric(names.front());
  if (std::ranges::count(names, watch.metric()) > 0) return absl::OkStatus();
  const bool is_by_group = watch.metric() == "gauc" || watch.metric().starts_with("ndcgAt");
  return Invalid("spec.training.%s.metric: a %s task has no %s%s; %s", field,
                 pb::ModelSpec::Task_Name(task), Printable(watch.metric()),
                 is_by_group ? " with this spec.evaluation.groupBy and k" : "",
                 Suggestion("", names));
}

}  // namespace

absl::Status CheckEvaluation(const pb::JobSpec& spec) {
  const pb::EvaluationSpec& evaluation = spec.evaluation();
  const bool has_groups = evaluation.has_group_by();
  const bool has_columns = !spec.data().features().empty();
  constexpr const char* kNoColumns = "libsvm and libffm have no columns";
  SHOAL_RETURN_IF_ERROR(
      Refuse({{has_groups && !has_columns, "evaluation.groupBy", kNoColumns},
              {!evaluation.segments().empty() && !has_columns, "evaluation.segments", kNoColumns},
              {has_groups && !RanksRecords(spec), "evaluation.groupBy",
               "a group's records are ranked by one binary or regression label, and there is none"},
              {!evaluation.k().empty() && !has_groups && !IsRetrieval(spec), "evaluation.k",
               "only groupBy and retrieval make lists to cut off"}}));
  if (has_groups && evaluation.group_by().empty())
    return Invalid("spec.evaluation.groupBy: a column's name may not be empty");
  if (std::ssize(std::set(evaluation.k().begin(), evaluation.k().end())) < evaluation.k_size())
    return Invalid("spec.evaluation.k: has one twice; keep one");
  std::set<std::string> seen = {""};
  for (const std::string& column : evaluation.segments()) {
    if (!seen.insert(column).second)
      return Invalid("spec.evaluation.segments: %s is empty or listed twice", Quoted(column));
  }
  return absl::OkStatus();
}

absl::Status CompleteEvaluation(pb::JobSpec& spec) {
  pb::TrainingSpec& training = *spec.mutable_training();
  for (const auto& [field, is_set] :
       {std::pair{"training.earlyStopping", training.has_early_stopping()},
        {"training.evalEverySteps", training.has_eval_every_steps()},
        {"training.reduceOnPlateau", training.has_reduce_on_plateau()},
        {"evaluation", spec.has_evaluation()}}) {
    if (!is_set || !spec.data().eval().empty() || EvaluatesOnTrainingFiles(spec.data())) continue;
    return Invalid(
        "spec.%s: needs spec.data.eval or spec.data.evalFraction; add one, or else remove it",
        field);
  }
  SHOAL_RETURN_IF_ERROR(CheckEvaluation(spec));
  if (training.has_early_stopping()) {
    SHOAL_RETURN_IF_ERROR(
        CompleteWatch("earlyStopping", spec, /*patience=*/3, *training.mutable_early_stopping()));
  }
  if (!training.has_reduce_on_plateau()) return absl::OkStatus();
  pb::PlateauSpec& plateau = *training.mutable_reduce_on_plateau();
  if (!plateau.has_factor()) plateau.set_factor(0.5);
  return CompleteWatch("reduceOnPlateau", spec, /*patience=*/1, plateau);
}

}  // namespace shoal

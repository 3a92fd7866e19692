#include "lib/model/calling.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/core/status.h"
#include "lib/model/layout.h"

namespace shoal {
namespace {

// Such as "ids/embeddings [16]" and "bias [1]".
std::vector<std::string> Shapes(const pb::ModelLayout& layout) {
  std::vector<std::string> all;
  const auto add = [&](const std::string& prefix, const auto& variables) {
    for (const pb::Variable& variable : variables)
      all.push_back(
          absl::StrCat(prefix, variable.name(), " [", absl::StrJoin(variable.shape(), ", "), "]"));
  };
  for (const pb::TableLayout& table : layout.tables()) add(table.name() + "/", table.variables());
  add("", layout.dense());
  return all;
}

// A few of them, from where they part.
std::string FirstUnlike(const std::vector<std::string>& shapes,
                        const std::vector<std::string>& others) {
  constexpr size_t kShown = 4;
  const std::span rest(std::ranges::mismatch(shapes, others).in1, shapes.end());
  if (rest.empty()) return "no more";
  return absl::StrJoin(rest.first(std::min(rest.size(), kShown)), ", ") +
         (rest.size() > kShown ? " and more" : "");
}

// Such as "[32, 8] and 100".
std::string Sizes(const Parameters& parameters) {
  return absl::StrCat("[",
                      absl::StrJoin(parameters.tables, ", ",
                                    [](std::string* out, const auto& table) {
                                      absl::StrAppend(out, table.size());
                                    }),
                      "] and ", parameters.dense.size());
}

}  // namespace

absl::StatusOr<pb::ModelLayout> LayoutOf(const ModelFactory& make_model,
                                         const ModelSettings& settings) {
  SHOAL_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, make_model(settings));
  return CheckedLayout(model->Declare());
}

absl::StatusOr<std::unique_ptr<Model>> MakeModelFor(const pb::ModelLayout& stored,
                                                    const ModelFactory& make_model,
                                                    const ModelSettings& settings) {
  SHOAL_ASSIGN_OR_RETURN(std::unique_ptr<Model> model, make_model(settings));
  SHOAL_ASSIGN_OR_RETURN(const pb::ModelLayout declared, CheckedLayout(model->Declare()));
  if (Shapes(declared) == Shapes(stored)) return model;
  return Invalid(
      "the model declares %s, but the job's output holds %s; use the program that made it, or "
      "another output",
      FirstUnlike(Shapes(declared), Shapes(stored)), FirstUnlike(Shapes(stored), Shapes(declared)));
}

absl::StatusOr<std::span<const float>> CheckedScores(Model& model, const Objective& objective,
                                                     const Batch& batch,
                                                     const Parameters& weights) {
  SHOAL_ASSIGN_OR_RETURN(const std::span<const float> scores, model.Score(batch, weights));
  if (scores.size() == batch.size() * objective.outputs) return scores;
  return Invalid("the model gave %d scores, but %d records with %d outputs need %d", scores.size(),
                 batch.size(), objective.outputs, batch.size() * objective.outputs);
}

void FindKeys(Model& model, const Batch& batch, int partitions, std::span<KeySet> keys,
              Parameters& weights) {
  weights.rows_used.resize(keys.size());
  for (int t = 0; t < std::ssize(keys); ++t) {
    keys[t].Build(model.Uses(batch, t), partitions);
    weights.rows_used[t] = keys[t].positions();
  }
}

absl::StatusOr<double> CheckedGradient(Model& model, const Batch& batch, const Parameters& weights,
                                       float scale, Parameters& gradient) {
  gradient.tables.resize(weights.tables.size());
  for (size_t t = 0; t < weights.tables.size(); ++t)
    gradient.tables[t].assign(weights.tables[t].size(), 0);
  gradient.dense.assign(weights.dense.size(), 0);
  SHOAL_ASSIGN_OR_RETURN(const double loss, model.Differentiate(batch, weights, scale, gradient));
  const auto size = [](const std::vector<float>& values) { return values.size(); };
  if (gradient.dense.size() == weights.dense.size() &&
      std::ranges::equal(gradient.tables, weights.tables, {}, size, size))
    return loss;
  return Invalid("the model's gradient has %s values in its tables and dense weights, and needs %s",
                 Sizes(gradient), Sizes(weights));
}

}  // namespace shoal

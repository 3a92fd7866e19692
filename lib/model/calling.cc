#include "lib/model/calling.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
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

// Every manifest holds the source, and every member is sent it.
absl::Status StoreSource(const std::vector<SourceFile>& source, pb::ModelLayout& layout) {
  constexpr size_t kMostBytes = 4 << 20;
  size_t bytes = 0;
  for (const auto& [module, path, text] : source) {
    bytes += module.size() + path.size() + text.size();
    pb::SourceFile& file = *layout.add_source();
    file.set_module(module);
    file.set_path(path);
    file.set_text(text);
  }
  if (bytes <= kMostBytes) return absl::OkStatus();
  const auto largest =
      std::ranges::max_element(source, {}, [](const SourceFile& file) { return file.text.size(); });
  return Invalid(
      "spec.model.torch.entrypoint: it and the local files that it imports have %s bytes, but at "
      "most %d MiB can be stored with the model. The largest is %s; move data out of the code, or "
      "install that part as a package",
      WithCommas(static_cast<int64_t>(bytes)), kMostBytes >> 20, Quoted(largest->path));
}

}  // namespace

absl::StatusOr<pb::ModelLayout> LayoutOf(const ModelFactory& make_model,
                                         const ModelSettings& settings,
                                         const pb::ModelLayout& stored) {
  const absl::StatusOr<std::unique_ptr<Model>> model = make_model(settings);
  if (absl::IsNotFound(model.status()) && !stored.source().empty()) return stored;
  SHOAL_RETURN_IF_ERROR(model.status());
  const Layout declared = (*model)->Declare();
  SHOAL_ASSIGN_OR_RETURN(pb::ModelLayout layout, CheckedLayout(declared));
  SHOAL_RETURN_IF_ERROR(StoreSource(declared.source, layout));
  return layout;
}

absl::Status CheckSameVariables(const pb::ModelLayout& declared, const pb::ModelLayout& stored) {
  if (Shapes(declared) == Shapes(stored)) return absl::OkStatus();
  return Invalid(
      "the model declares %s, but the job's output holds %s; use the program that made it, or "
      "another output",
      FirstUnlike(Shapes(declared), Shapes(stored)), FirstUnlike(Shapes(stored), Shapes(declared)));
}

absl::StatusOr<std::unique_ptr<Model>> MakeModelFor(const pb::ModelLayout& stored,
                                                    const ModelFactory& make_model,
                                                    const ModelSettings& settings) {
  ModelSettings with_source = settings;
  for (const pb::SourceFile& file : stored.source())
    with_source.entry_point.source.push_back({file.module(), file.path(), file.text()});
  SHOAL_ASSIGN_OR_RETURN(std::unique_ptr<Model> model, make_model(with_source));
  SHOAL_ASSIGN_OR_RETURN(const pb::ModelLayout declared, CheckedLayout(model->Declare()));
  SHOAL_RETURN_IF_ERROR(CheckSameVariables(declared, stored));
  return model;
}

absl::StatusOr<std::span<const float>> CheckedScores(Model& model, const Objective& objective,
                                                     const Batch& batch,
                                                     const Parameters& weights) {
  SHOAL_ASSIGN_OR_RETURN(const std::span<const float> scores, model.Score(batch, weights));
  if (objective.task == Objective::Task::kRetrieval && batch.size() > 0) {
    if (!scores.empty() && scores.size() % (2 * batch.weights.size()) == 0) return scores;
    return Invalid("the model gave %d values, which are not two vectors for each of %d records",
                   scores.size(), batch.size());
  }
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

#include "lib/checkpoint/variable_match.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

using Outcome = VariableMatch::Outcome;
using Places = std::map<std::string, VariablePlace>;

// A dimension of a variable, and the source's position for each position along it.
struct Axis {
  static Axis Unchanged(int64_t size) {
    Axis axis{std::vector<int>(size), size};
    std::iota(axis.sources.begin(), axis.sources.end(), 0);
    return axis;
  }

  // Appends `width` positions for each item.
  void Add(const FeatureMatch::List& list, int width) {
    for (const int source : list.sources) {
      for (int i = 0; i < width; ++i)
        sources.push_back(
            source == kUnmatched ? kUnmatched : static_cast<int>(source_size) + source * width + i);
    }
    source_size += std::ssize(list.before) * width;
  }

  bool IsUnchanged() const { return sources == Unchanged(source_size).sources; }
  bool IsAllNew() const { return std::ranges::count(sources, kUnmatched) == std::ssize(sources); }

  std::vector<int> sources;
  int64_t source_size = 0;
};

// What the dimensions of the built-in models' variables stand for. See lib/model/network.cc.
class BuiltInAxes {
 public:
  BuiltInAxes(const pb::ModelSpec& model, const FeatureMatch& features)
      : last_layer_(absl::StrCat("deep/", model.hidden_size(), "/weights")) {
    numbers_.Add(features.numbers, 1);
    deep_inputs_.Add(features.ids, model.embedding_dim());
    deep_inputs_.Add(features.numbers, 1);
    outputs_.Add(features.outputs, 1);
  }

  // One for each dimension, or none if the variable has nothing to do with features or outputs.
  std::vector<Axis> Of(const std::string& name, const pb::Variable& variable) const {
    if (name == "ids/weights") return {outputs_};
    if (name == "numeric/weights") return {numbers_, outputs_};
    if (name == "deep/weights" || name == "cross/output/weights") return {deep_inputs_, outputs_};
    if (name.starts_with("cross/")) return {deep_inputs_};
    if (name == "deep/0/weights") return {deep_inputs_, Axis::Unchanged(variable.shape(1))};
    if (name == last_layer_ || name == "pairs/weights")
      return {Axis::Unchanged(variable.shape(0)), outputs_};
    return {};
  }

 private:
  std::string last_layer_;
  Axis numbers_;
  Axis deep_inputs_;
  Axis outputs_;
};

// Each output of a built-in model has a bias that is a variable of its own. These are the names
// that they have in the source, or nothing for a new output.
std::map<std::string, std::string> BiasNames(const FeatureMatch::List& outputs) {
  const auto name = [](size_t output, size_t count) {
    return count == 1 ? std::string("bias") : absl::StrCat("bias/", output);
  };
  std::map<std::string, std::string> names;
  for (size_t i = 0; i < outputs.now.size(); ++i) {
    const int source = outputs.sources[i];
    names[name(i, outputs.now.size())] =
        source == kUnmatched ? "" : name(source, outputs.before.size());
  }
  return names;
}

Outcome Follow(std::vector<Axis> axes, VariableMatch& match) {
  if ((match.from.table < 0) != (match.to.table < 0)) return Outcome::kOtherShape;
  const auto& shape = match.from.variable->shape();
  if (axes.empty()) {
    return std::ranges::equal(shape, match.to.variable->shape()) ? Outcome::kCarried
                                                                 : Outcome::kOtherShape;
  }
  if (!std::ranges::equal(shape, axes, {}, {}, &Axis::source_size)) return Outcome::kOtherShape;
  if (std::ranges::any_of(axes, &Axis::IsAllNew)) return Outcome::kOtherFeatures;
  if (std::ranges::all_of(axes, &Axis::IsUnchanged)) return Outcome::kCarried;
  axes.resize(2, Axis::Unchanged(1));
  match.rows = std::move(axes[0].sources);
  match.columns = std::move(axes[1].sources);
  match.source_columns = axes[1].source_size;
  return Outcome::kCarried;
}

}  // namespace

std::optional<size_t> VariableMatch::SourceOf(size_t value) const {
  if (is_whole()) return value;
  const int row = rows[value / columns.size()];
  const int column = columns[value % columns.size()];
  if (row == kUnmatched || column == kUnmatched) return std::nullopt;
  return row * source_columns + column;
}

std::vector<VariableMatch> MatchVariables(const pb::ModelLayout& source, const pb::JobSpec& spec,
                                          const pb::ModelLayout& layout,
                                          const FeatureMatch& features) {
  const bool is_built_in = !IsUsersModel(spec);
  const BuiltInAxes axes(spec.model(), features);
  const auto biases = BiasNames(features.outputs);
  const Places before = PlacesOf(source);
  std::vector<VariableMatch> matches;
  for (const auto& [name, place] : PlacesOf(layout)) {
    VariableMatch& match = matches.emplace_back(VariableMatch{.name = name, .to = place});
    const auto found = before.find(is_built_in && biases.contains(name) ? biases.at(name) : name);
    if (found == before.end()) continue;
    match.from = found->second;
    match.outcome =
        Follow(is_built_in ? axes.Of(name, *place.variable) : std::vector<Axis>(), match);
  }
  return matches;
}

}  // namespace shoal

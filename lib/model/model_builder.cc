#include "lib/model/model_builder.h"

#include <numeric>

#include "absl/strings/str_cat.h"
#include "lib/model/label_units.h"
#include "lib/model/layers/dense.h"
#include "lib/model/layers/dropout.h"
#include "lib/model/layers/fused_lookup.h"
#include "lib/model/layers/joins.h"
#include "lib/model/layers/normalization.h"

namespace shoal {

FeatureChoice ModelBuilder::AllFeatures() const {
  FeatureChoice all{std::vector<int>(settings.id_features), std::vector<int>(settings.numerics)};
  std::iota(all.ids.begin(), all.ids.end(), 0);
  std::iota(all.numbers.begin(), all.numbers.end(), 0);
  return all;
}

ModelBuilder::LookedUp ModelBuilder::LookUp(bool wants_pairs, bool wants_inputs) {
  if (tables.all().size() == 1 && (has_first_order() || wants_inputs)) {
    FusedLookup& fused = graph.Emplace<FusedLookup>(
        settings, tables.all().front(), FusedLookup::Options{wants_pairs, wants_inputs});
    AddTerm(fused.output);
    return {fused.inputs ? &*fused.inputs : nullptr, fused.products ? &*fused.products : nullptr};
  }
  if (has_first_order()) AddTerm(graph.Add<FirstOrder>(tables, Outputs()));
  return {
      wants_inputs ? &graph.Add<Inputs>(tables, AllFeatures()) : nullptr,
      wants_pairs ? &graph.Add<Pairs>(Joined(EvenEmbeddings()), settings.embedding_dim) : nullptr};
}

Signal& ModelBuilder::Embedding(int feature, size_t width) {
  Signal& own = graph.Add<Inputs>(tables, FeatureChoice{.ids = {feature}});
  if (own.width == width) return own;
  // The feature's name, unlike its position, stays the same for a warm start.
  std::string name = "projection/" + settings.ids[feature].name;
  while (graph.axes().contains(name + "/weights")) name += "+";
  return graph.Add<Dense>(own, Dense::Options{name, {{Columns::Kind::kId, width, feature}}});
}

Signals ModelBuilder::EvenEmbeddings() {
  Signals parts;
  FeatureChoice even;
  for (const int feature : AllFeatures().ids) {
    if (tables.Of(feature).dim == settings.embedding_dim) {
      even.ids.push_back(feature);
    } else {
      parts.push_back(&Embedding(feature, settings.embedding_dim));
    }
  }
  if (!even.ids.empty()) parts.push_back(&graph.Add<Inputs>(tables, even));
  return parts;
}

Signal& ModelBuilder::Joined(const Signals& parts) {
  return parts.size() == 1 ? *parts.front() : graph.Add<Concat>(parts);
}

Signal& ModelBuilder::Hidden(const std::string& name, Signal& input, std::span<const int> widths) {
  Signal* x = &input;
  for (size_t i = 0; i < widths.size(); ++i) {
    const std::string own = absl::StrCat(name, "/", i);
    x = &graph.Add<Dense>(*x, Dense::Options{.name = own,
                                             .outputs = Units(widths[i]),
                                             .has_bias = true,
                                             .has_relu = !settings.layer_norm});
    if (settings.layer_norm) x = &graph.Add<LayerNorm>(*x, own);
    x = &Dropped(*x);
  }
  return *x;
}

Signal& ModelBuilder::Mlp(const std::string& name, Signal& input, std::span<const int> widths,
                          Axis outputs) {
  const std::string last = widths.empty() ? name : absl::StrCat(name, "/", widths.size());
  return graph.Add<Dense>(Hidden(name, input, widths), Dense::Options{last, std::move(outputs)});
}

Signal& ModelBuilder::Dropped(Signal& input) {
  return settings.dropout > 0 ? graph.Add<Dropout>(input, settings.dropout) : input;
}

void ModelBuilder::AddCrossTerm(Signal& crossed) {
  AddTerm(graph.Add<Dense>(
      crossed, Dense::Options{.name = "cross/output", .outputs = Outputs(), .first_value = 0}));
}

// One output starts as a plain factorization machine. Several must start unlike each other.
void ModelBuilder::AddPairsTerm(const LookedUp& looked_up) {
  if (looked_up.products == nullptr) return;
  Dense::Options options{"pairs", Outputs()};
  if (settings.objective.outputs == 1) options.first_value = 1;
  AddTerm(graph.Add<Dense>(*looked_up.products, options));
}

void ModelBuilder::FinishScores() {
  if (has_first_order() && settings.numerics > 0) {
    Signal& numbers = graph.Add<Inputs>(tables, FeatureChoice{.numbers = AllFeatures().numbers});
    AddTerm(graph.Add<Dense>(
        numbers,
        Dense::Options{
            .name = "numeric", .outputs = Outputs(), .part = Part::kWide, .first_value = 0}));
  }
  graph.Add<Sum>(terms_, settings.bias ? LabelUnits(settings).FirstBiases() : std::vector<float>());
}

}  // namespace shoal

#include "lib/model/architectures.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "lib/model/heads.h"
#include "lib/model/layers/attention.h"
#include "lib/model/layers/cross.h"
#include "lib/model/layers/dense.h"
#include "lib/model/layers/joins.h"
#include "lib/model/layers/mixture.h"
#include "lib/model/layers/normalization.h"
#include "lib/model/layers/pairs.h"
#include "lib/model/model_builder.h"

namespace shoal {
namespace {

template <bool kHasPairs, bool kIsDeep>
void BuildWide(ModelBuilder& model) {
  const ModelBuilder::LookedUp looked_up = model.LookUp(kHasPairs, kIsDeep);
  if (kIsDeep) model.AddDeepTerm(*looked_up.inputs);
  model.AddPairsTerm(looked_up);
  model.FinishScores();
}

void BuildDcn(ModelBuilder& model) {
  Signal& inputs = *model.LookUp(/*wants_pairs=*/false, /*wants_inputs=*/true).inputs;
  model.AddDeepTerm(inputs);
  Signal* x = &inputs;
  for (int i = 0; i < model.settings.cross_layers; ++i)
    x = &model.graph.Add<Cross>(inputs, *x, absl::StrCat("cross/", i));
  model.AddCrossTerm(*x);
  model.FinishScores();
}

// Each cross layer makes inputs * (x down up + bias) / 3 + x, and starts as the identity.
void BuildDcnV2(ModelBuilder& model) {
  // Without it, the first steps of several workers overshoot, and each layer multiplies the error.
  constexpr float kCrossScale = 1.0F / 3;
  Signal& inputs = *model.LookUp(/*wants_pairs=*/false, /*wants_inputs=*/true).inputs;
  model.AddDeepTerm(inputs);
  Signal* x = &inputs;
  for (int i = 0; i < model.settings.cross_layers; ++i) {
    const std::string name = absl::StrCat("cross/", i);
    Signal& down = model.graph.Add<Dense>(
        *x, Dense::Options{name + "/down", Units(model.settings.cross_rank)});
    Signal& up = model.graph.Add<Dense>(
        down,
        Dense::Options{
            .name = name + "/up", .outputs = inputs.axis, .has_bias = true, .first_value = 0});
    x = &model.graph.Add<MultiplyAdd>(Signals{&inputs, &up, x}, kCrossScale);
  }
  model.AddCrossTerm(*x);
  model.FinishScores();
}

void BuildDlrm(ModelBuilder& model) {
  model.LookUp(/*wants_pairs=*/false, /*wants_inputs=*/false);
  Signals vectors = model.EvenEmbeddings();
  Signals top;
  if (model.settings.numerics > 0) {
    Signal& numbers = model.graph.Add<Inputs>(
        model.tables, FeatureChoice{.numbers = model.AllFeatures().numbers});
    const std::array widths = {64, static_cast<int>(model.settings.embedding_dim)};
    top.push_back(vectors.emplace_back(&model.Hidden("bottom", numbers, widths)));
  }
  Signal& all = model.Joined(vectors);
  top.push_back(all.axis.size() > 1 ? &model.graph.Add<PairDots>(all) : &all);
  model.AddDeepTerm(model.Joined(top));
  model.FinishScores();
}

// The candidate that shares the sequence's table, or else the first.
int TargetOf(const ModelSettings& settings, int sequence) {
  const auto& ids = settings.ids;
  const auto best = std::ranges::max_element(ids, {}, [&](const ModelSettings::IdFeature& id) {
    return std::pair(id.is_candidate && id.max_length == 0, id.table == ids[sequence].table);
  });
  return static_cast<int>(best - ids.begin());
}

void BuildDin(ModelBuilder& model) {
  constexpr std::array kAttentionWidths = {32};
  Graph& graph = model.graph;
  model.LookUp(/*wants_pairs=*/false, /*wants_inputs=*/false);
  FeatureChoice plain = model.AllFeatures();
  Signals parts;
  for (int id = 0; id < std::ssize(model.settings.ids); ++id) {
    if (model.settings.ids[id].max_length == 0) continue;
    std::erase(plain.ids, id);
    Sequence& sequence = graph.Emplace<Sequence>(model.tables, id);
    Signal& items = sequence.output;
    Signal& target = model.Embedding(TargetOf(model.settings, id), items.width);
    Signal& compared = graph.Add<Comparison>(sequence, items, target);
    std::string name = "attention/" + model.settings.ids[id].name;
    while (graph.axes().contains(name + "/0/weights")) name += "+";
    Signal& logits = model.Mlp(name, compared, kAttentionWidths, Units(1));
    Signal& interest = graph.Add<Attention>(sequence, items, logits);
    parts.insert(parts.end(), {&interest, &graph.Add<MultiplyAdd>(Signals{&interest, &target})});
  }
  parts.push_back(&graph.Add<Inputs>(model.tables, plain));
  model.AddDeepTerm(model.Joined(parts));
  model.FinishScores();
}

void BuildMmoe(ModelBuilder& model) {
  const ModelSettings& settings = model.settings;
  Signal& inputs = *model.LookUp(/*wants_pairs=*/false, /*wants_inputs=*/true).inputs;
  Signals experts;
  for (size_t e = 0; e < settings.experts; ++e)
    experts.push_back(&model.Hidden(absl::StrCat("expert/", e), inputs, settings.hidden));
  Signals heads;
  const Axis outputs = model.Outputs();
  for (const HeadView& head : HeadsOf(settings.objective)) {
    const std::string name = head.name.empty() ? "head" : "head/" + head.name;
    Signal& gate = model.graph.Add<Dense>(inputs, Dense::Options{.name = name + "/gate",
                                                                 .outputs = Units(experts.size()),
                                                                 .has_bias = true,
                                                                 .first_value = 0});
    const auto own = std::span(outputs).subspan(head.first_output, head.objective.outputs);
    heads.push_back(&model.Mlp(name, model.graph.Add<Mixture>(gate, experts), settings.head_hidden,
                               {own.begin(), own.end()}));
  }
  model.AddTerm(model.Joined(heads));
  model.FinishScores();
}

// The sum of a side's embeddings, and of layers over those and its numbers. The layers start at 0,
// so that they only add to what the embeddings can do.
Signal& Tower(ModelBuilder& model, bool is_candidate) {
  const ModelSettings& settings = model.settings;
  FeatureChoice own = model.AllFeatures();
  std::erase_if(own.ids, [&](int id) { return settings.ids[id].is_candidate != is_candidate; });
  std::erase_if(own.numbers, [&](int number) {
    return (std::ranges::count(settings.candidate_numerics, number) > 0) != is_candidate;
  });
  const std::string name = is_candidate ? "candidate" : "query";
  const size_t dim = settings.embedding_dim;
  Signals terms;
  for (const int id : own.ids) {
    Signal* embedding = &model.Embedding(id, dim);
    // The mean of a long list is short, and would count for little beside a single id.
    if (own.ids.size() > 1) embedding = &model.graph.Add<FixedLength>(*embedding, 1.0F);
    terms.push_back(is_candidate && own.ids.size() == 1 ? embedding : &model.Dropped(*embedding));
  }
  Signals inputs = terms;
  if (!own.numbers.empty())
    inputs.push_back(&model.graph.Add<Inputs>(model.tables, FeatureChoice{.numbers = own.numbers}));
  // Embeddings can become any vectors by themselves, and a linear layer over them only adds cost.
  if (!own.numbers.empty() || terms.empty() || !settings.hidden.empty()) {
    Dense::Options last{.name = name + "/output", .outputs = Units(dim), .has_bias = true};
    if (!terms.empty()) last.first_value = 0;
    terms.push_back(
        &model.graph.Add<Dense>(model.Hidden(name, model.Joined(inputs), settings.hidden), last));
  }
  Signal& sum = terms.size() == 1 ? *terms[0] : model.graph.Add<Sum>(terms);
  return model.graph.Add<FixedLength>(sum, is_candidate ? 1 : 1 / settings.temperature);
}

void BuildTwoTower(ModelBuilder& model) {
  model.Joined({&Tower(model, /*is_candidate=*/false), &Tower(model, /*is_candidate=*/true)});
}

// Models that must learn from products start with larger embeddings, since the
// products of tiny ones hardly move.
constexpr std::array<Architecture, 12> kArchitectures = {{
    {"linear", true, 0, BuildWide<false, false>},
    {"fm", true, 0.01F, BuildWide<true, false>},
    {"mf", true, 0.1F, BuildWide<true, false>},
    {"mlp", false, 0.01F, BuildWide<false, true>},
    {"wideDeep", true, 0.01F, BuildWide<false, true>},
    {"deepfm", true, 0.01F, BuildWide<true, true>},
    {"dcn", false, 0.01F, BuildDcn},
    {"dcnV2", false, 0.01F, BuildDcnV2},
    {"dlrm", true, 0.01F, BuildDlrm},
    {"din", false, 0.05F, BuildDin},
    {"mmoe", false, 0.01F, BuildMmoe},
    {"twoTower", false, 0.05F, BuildTwoTower},
}};

}  // namespace

std::span<const Architecture> Architectures() { return kArchitectures; }

void Build(const Architecture& architecture, const ModelSettings& settings, const Tables& tables,
           Graph& graph) {
  ModelBuilder builder(settings, tables, graph);
  architecture.build(builder);
}

}  // namespace shoal

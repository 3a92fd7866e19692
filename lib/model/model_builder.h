#pragma once

#include <optional>
#include <string>

#include "lib/model/layers/graph.h"
#include "lib/model/layers/inputs.h"

namespace shoal {

// The groups of layers that several built-in models have.
class ModelBuilder {
 public:
  // What a model takes from its tables. Each is null unless it was asked for, and is needed.
  struct LookedUp {
    Signal* inputs = nullptr;    // All embeddings and numbers.
    Signal* products = nullptr;  // Of pairs, for each output to weigh.
  };

  ModelBuilder(const ModelSettings& its_settings, const Tables& its_tables, Graph& its_graph)
      : settings(its_settings), tables(its_tables), graph(its_graph) {}

  FeatureChoice AllFeatures() const;
  Axis Outputs() const { return OneEach(Columns::Kind::kOutput, settings.objective.outputs); }

  // It adds the ids' first-order term to the scores too, if the model has one.
  LookedUp LookUp(bool wants_pairs, bool wants_inputs);

  // A feature's embedding, projected to `width` if it has another.
  Signal& Embedding(int feature, size_t width);
  // The embeddings of all features of ids, at the model's own width.
  Signals EvenEmbeddings();
  Signal& Joined(const Signals& parts);

  // Layers NAME/0, NAME/1 and so on, each with its normalization, ReLU and dropout.
  Signal& Hidden(const std::string& name, Signal& input, std::span<const int> widths);
  // Those, and then one that has no bias.
  Signal& Mlp(const std::string& name, Signal& input, std::span<const int> widths, Axis outputs);
  Signal& Dropped(Signal& input);

  void AddTerm(Signal& term) { terms_.push_back(&term); }
  void AddDeepTerm(Signal& input) { AddTerm(Mlp("deep", input, settings.hidden, Outputs())); }
  void AddCrossTerm(Signal& crossed);
  void AddPairsTerm(const LookedUp& looked_up);

  // Sums the terms, with the numbers' first-order one and the bias.
  void FinishScores();

  const ModelSettings& settings;
  const Tables& tables;
  Graph& graph;

 private:
  bool has_first_order() const { return tables.all().front().first_order > 0; }

  Signals terms_;
};

}  // namespace shoal

#pragma once

#include <span>

#include "lib/model/layers/graph.h"
#include "lib/model/layers/tables.h"

// The built-in models, each as the layers that it joins.
namespace shoal {

class ModelBuilder;

struct Architecture {
  const char* type;
  bool has_first_order;    // Each id has a weight for each output.
  float embedding_radius;  // It is 0 if there are no embeddings.
  void (*build)(ModelBuilder& builder);
};

std::span<const Architecture> Architectures();

// Adds the layers. `settings` and `tables` must outlive the graph.
void Build(const Architecture& architecture, const ModelSettings& settings, const Tables& tables,
           Graph& graph);

}  // namespace shoal

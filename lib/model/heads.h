#pragma once

#include <string>
#include <vector>

#include "shoal/model.h"

namespace shoal {

// One head as an objective of its own, and where it is among a record's scores and labels.
struct HeadView {
  std::string name;
  Objective objective;
  size_t first_output = 0;
  size_t first_label = 0;
  int given = -1;
};

// An objective without heads is its own one head, which has no name.
inline std::vector<HeadView> HeadsOf(const Objective& objective) {
  if (objective.heads.empty()) return {{.objective = objective}};
  std::vector<HeadView> heads;
  for (size_t output = 0; const Objective::Head& head : objective.heads) {
    heads.push_back({head.name, {head.task, head.outputs}, output, heads.size(), head.given});
    output += head.outputs;
  }
  return heads;
}

}  // namespace shoal

#pragma once

#include <string>
#include <vector>

#include <algorithm>
#include <cmath>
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

// Turns one record's score for each head that is given another into the log-odds of both.
inline void MakeJoint(std::span<const HeadView> heads, std::span<float> scores) {
  for (const HeadView& head : heads) {
    if (head.given < 0) continue;
    const double a = scores[heads[head.given].first_output];
    const double b = scores[head.first_output];
    const double highest = std::max({-a, -b, -a - b});
    scores[head.first_output] =
        static_cast<float>(-highest - std::log(std::exp(-a - highest) + std::exp(-b - highest) +
                                               std::exp(-a - b - highest)));
  }
}

}  // namespace shoal

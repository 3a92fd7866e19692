#pragma once

#include <array>
#include <vector>

#include "shoal/optimizer.h"

namespace shoal {

// What the weights 1, 1, 1, 1 become under the gradient 1, 2, 3, 4, after one step and after two.
struct GoldenSteps {
  Optimizer optimizer;
  std::array<std::vector<double>, 2> after;
};

inline std::vector<GoldenSteps> GoldenOptimizerSteps() {
  const auto all = [](double value) { return std::vector(4, value); };
  return {{{.type = "sgd", .learning_rate = 0.5}, {{{0.5, 0, -0.5, -1}, {0, -1, -2, -3}}}},
          {{.type = "momentum", .learning_rate = 0.5, .momentum = 0.9},
           {{{0.5, 0, -0.5, -1}, {-0.45, -1.9, -3.35, -4.8}}}},
          {{.type = "momentum", .learning_rate = 0.5, .momentum = 0.9, .nesterov = true},
           {{{0.05, -0.9, -1.85, -2.8}, {-1.305, -3.61, -5.915, -8.22}}}},
          {{.type = "adagrad", .learning_rate = 0.5, .initial_accumulator = 0},
           {all(0.5), all(0.14644662)}},
          {{.type = "adam", .learning_rate = 0.1},
           {{all(0.90000004), {0.8000001, 0.8000001, 0.8000001, 0.8}}}},
          {{.type = "adam", .learning_rate = 0.1, .bias_correction = false},
           {all(0.6837723), all(0.2588132)}},
          {{.type = "rmsprop", .learning_rate = 0.1}, {all(0.6837722), all(0.4543565)}},
          {{.type = "rmsprop", .learning_rate = 0.1, .momentum = 0.5},
           {all(0.6837722), all(0.2962426)}},
          {{.type = "ftrl", .learning_rate = 0.1},
           {{{0.6031424, 0.7450533, 0.7957225, 0.8215},
             {0.5341358, 0.6747804, 0.7252074, 0.75089955}}}},
          {{.type = "ftrl", .learning_rate = 0.1, .l1_strength = 10, .l2_strength = 1},
           {{{0, 0.22860816, 0.43536153, 0.54510707}, {0, 0.16294937, 0.36801255, 0.47691387}}}},
          {{.type = "ftrl", .learning_rate = 0.1, .learning_rate_power = -1},
           {{{0.8181818, 0.9268293, 0.9560439, 0.9689441},
             {0.77056277, 0.9021379, 0.9394693, 0.956483}}}}};
}

}  // namespace shoal

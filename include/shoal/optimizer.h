#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace shoal {

// These are the manifest's `spec.training.optimizer`, with the same meanings, bounds and defaults.
// A call that takes one refuses an unknown type, or a setting of another type.
//
//   Optimizer{.type = "adam", .learning_rate = 0.01}

struct Schedule {
  std::string type = "constant";
  std::optional<int64_t> warmup_steps = {};
  std::optional<int64_t> decay_steps = {};
  std::optional<double> decay_rate = {};
  std::optional<double> final_fraction = {};
};

struct Optimizer {
  std::string type = "adagrad";
  std::optional<double> learning_rate = {};
  std::optional<double> initial_accumulator = {};
  std::optional<double> momentum = {};
  std::optional<bool> nesterov = {};
  std::optional<double> beta1 = {};
  std::optional<double> beta2 = {};
  std::optional<bool> bias_correction = {};
  std::optional<double> epsilon = {};
  std::optional<double> rho = {};
  std::optional<double> learning_rate_power = {};
  std::optional<double> l1_strength = {};
  std::optional<double> l2_strength = {};
  std::optional<Schedule> schedule = {};
};

}  // namespace shoal

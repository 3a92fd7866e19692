#pragma once

#include <cstdint>

#include "proto/model.pb.h"
#include "proto/spec.pb.h"

// Batches that are trained at the same time cannot see each other's steps, so all of them correct
// the same error and together overshoot it. Damping shortens their steps until they do not.
// docs/training.md gives the rule and the reasons for its form.
namespace shoal {

// What a gradient allows for. With no lag it is not damped.
struct Contention {
  int lag = 0;         // How many other batches are trained at the same time.
  float crowding = 0;  // See worker/crowding.h.
};

struct DampedStep {
  Contention contention;
  pb::Variable::Part part;
  bool is_in_table;
  int first_lag;         // That the model's first step allowed for.
  int64_t steps_before;  // That the optimizer's slots have seen.
  int summed_batches;    // More than 1 for a sync step.
};

// What divides the learning rate. It is at least 1.
double DampingOf(const DampedStep& step, const pb::OptimizerSpec& optimizer);

}  // namespace shoal

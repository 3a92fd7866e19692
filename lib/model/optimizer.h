#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "lib/model/kernels/kernels.h"
#include "proto/spec.pb.h"

// What the kernels need of an optimizer whose spec is complete. Tasks' tables and programs'
// variables both take their slots and their updates from here.
namespace shoal {

// In the order in which the kernels take them.
std::span<const char* const> SlotNamesOf(const pb::OptimizerSpec& optimizer);

bool IsSlotOfAnOptimizer(const std::string& name);

inline double FirstValueOfSlot(const pb::OptimizerSpec& optimizer, size_t slot) {
  return slot == 0 ? optimizer.initial_accumulator() : 0;
}

// The share of the learning rate that is used at a version.
double ShareAt(int64_t version, const pb::ScheduleSpec& schedule);

// The share of it that is left after reduceOnPlateau has cut it so often.
double RateShareAfter(int cuts, const pb::TrainingSpec& training);

// What one step's learning rate depends on, beside the optimizer's settings.
struct RateInputs {
  int64_t version = 0;       // Of the model, for the schedule.
  int64_t steps_before = 0;  // That the slots have seen, for Adam's correction.
  int64_t rate_divisor = 1;
  double damping = 1;  // See lib/model/damping.h.
};

Update UpdateAt(const RateInputs& inputs, const pb::OptimizerSpec& optimizer);

}  // namespace shoal

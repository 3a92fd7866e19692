#include "lib/model/optimizer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace shoal {
namespace {

using Spec = pb::OptimizerSpec;
using Rule = Update::Rule;

// By multiplication alone, which rounds alike on every CPU.
double WholePower(double base, int64_t exponent) {
  double result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) {
    if (exponent % 2 == 1) result *= base;
  }
  return result;
}

}  // namespace

std::span<const char* const> SlotNamesOf(const Spec& optimizer) {
  static constexpr std::array kMomentum = {"velocity"};
  static constexpr std::array kAdagrad = {"accumulator"};
  static constexpr std::array kRmsProp = {"meanSquare", "lastStep"};
  static constexpr std::array kAdam = {"firstMoment", "secondMoment"};
  static constexpr std::array kFtrl = {"accumulator", "linear"};
  switch (optimizer.type()) {
    case Spec::sgd: break;
    case Spec::momentum: return kMomentum;
    case Spec::adagrad: return kAdagrad;
    case Spec::rmsprop: return kRmsProp;
    case Spec::adam: return kAdam;
    case Spec::ftrl: return kFtrl;
  }
  return {};
}

bool IsSlotOfAnOptimizer(const std::string& name) {
  Spec optimizer;
  for (int type = Spec::Type_MIN; type <= Spec::Type_MAX; ++type) {
    optimizer.set_type(static_cast<Spec::Type>(type));
    if (std::ranges::count(SlotNamesOf(optimizer), name) > 0) return true;
  }
  return false;
}

double ShareAt(int64_t version, const pb::ScheduleSpec& schedule) {
  const int64_t since = version - schedule.warmup_steps();
  if (since < 0)
    return static_cast<double>(version + 1) / static_cast<double>(schedule.warmup_steps());
  if (!schedule.has_decay_steps()) return 1;
  const double spans = static_cast<double>(since) / static_cast<double>(schedule.decay_steps());
  const double floor = schedule.final_fraction();
  switch (schedule.type()) {
    case pb::ScheduleSpec::constant: break;
    case pb::ScheduleSpec::linear: return std::lerp(1, floor, std::min(spans, 1.0));
    case pb::ScheduleSpec::cosine:
      return std::lerp(floor, 1, (1 + std::cos(std::numbers::pi * std::min(spans, 1.0))) / 2);
    case pb::ScheduleSpec::exponential:
      return std::max(floor, std::pow(schedule.decay_rate(), spans));
    case pb::ScheduleSpec::step:
      return std::max(floor, WholePower(schedule.decay_rate(), since / schedule.decay_steps()));
    case pb::ScheduleSpec::inverseSqrt: return std::max(floor, 1 / std::sqrt(1 + spans));
  }
  return 1;
}

double RateShareAfter(int cuts, const pb::TrainingSpec& training) {
  constexpr double kLeast = 1e-12;  // Steps are divided by its inverse.
  return std::max(kLeast, WholePower(training.reduce_on_plateau().factor(), cuts));
}

Update UpdateAt(const RateInputs& inputs, const Spec& optimizer) {
  Update update{.rate = optimizer.learning_rate() * ShareAt(inputs.version, optimizer.schedule()) /
                        static_cast<double>(inputs.rate_divisor),
                .momentum = optimizer.inertia(),
                .decay = optimizer.rho(),
                .epsilon = optimizer.epsilon(),
                .power = -optimizer.learning_rate_power(),
                .l1 = optimizer.l1_strength(),
                .l2 = optimizer.l2_strength()};
  (optimizer.type() == Spec::ftrl ? update.share : update.rate) /= inputs.damping;
  switch (optimizer.type()) {
    case Spec::sgd: update.rule = Rule::kSgd; break;
    case Spec::momentum:
      update.rule = optimizer.nesterov() ? Rule::kNesterov : Rule::kMomentum;
      break;
    case Spec::adagrad: update.rule = Rule::kAdagrad; break;
    case Spec::rmsprop: update.rule = Rule::kRmsProp; break;
    case Spec::ftrl: update.rule = Rule::kFtrl; break;
    case Spec::adam:
      update.rule = Rule::kAdam;
      update.momentum = optimizer.beta1();
      update.decay = optimizer.beta2();
      if (optimizer.bias_correction()) {
        update.rate *= std::sqrt(1 - WholePower(optimizer.beta2(), inputs.steps_before + 1)) /
                       (1 - WholePower(optimizer.beta1(), inputs.steps_before + 1));
      }
  }
  return update;
}

}  // namespace shoal

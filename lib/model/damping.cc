#include "lib/model/damping.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace shoal {
namespace {

using Spec = pb::OptimizerSpec;
double Knob(const char* n, double d) {
  const char* v = std::getenv(n);
  return v ? std::atof(v) : d;
}

// How strongly a step of these weights moves the scores of other batches.
double Sensitivity(const DampedStep& step, double lag) {
  static const double kOfLayers = Knob("KD", 8);
  static const double kCrowdingPerUnit = Knob("KC", 48);
  static const double kW = Knob("KW", 1);
  const bool is_first_order = step.part == pb::Variable::WIDE;
  if (step.is_in_table) return is_first_order ? 0 : step.contention.crowding / kCrowdingPerUnit;
  return is_first_order ? kW : std::clamp(lag / Knob("KQ", 4), Knob("KM", 1), kOfLayers);
}

// For an optimizer whose steps are as long as Adagrad's are after `age` batches.
double AtAge(double age, double lag, const DampedStep& step) {
  const double reach = Sensitivity(step, lag) * lag;
  return std::sqrt(1 + reach * reach / age);
}

}  // namespace

double DampingOf(const DampedStep& step, const Spec& optimizer) {
  // At their default rates, Adam's and RMSProp's steps are those of Adagrad at this age.
  static const double kAgeOfSteadySteps = Knob("KA", 2500);
  static const double kSgd = Knob("KG", 0.5);
  const double lag = step.contention.lag;
  const bool is_sync = step.summed_batches > 1;
  switch (optimizer.type()) {
    case Spec::adagrad:
    case Spec::ftrl:
      return AtAge(static_cast<double>(step.steps_before + 1) * step.summed_batches,
                   is_sync
                       ? Knob("KS", 0.25) * lag
                       : std::clamp(Knob("KF", 8) * step.first_lag, Knob("KL", 0.25) * lag, lag),
                   step);
    case Spec::adam:
    case Spec::rmsprop: return is_sync ? 1 : AtAge(kAgeOfSteadySteps, lag, step);
    case Spec::sgd:
    case Spec::momentum: return is_sync || step.is_in_table ? 1 : 1 + kSgd * lag;
  }
  return 1;
}

}  // namespace shoal

#include "lib/model/damping.h"

#include <algorithm>
#include <cmath>

namespace shoal {
namespace {

using Spec = pb::OptimizerSpec;

// How strongly a step of these weights moves the scores of the other batches.
double Sensitivity(const DampedStep& step, double lag) {
  constexpr double kCrowdingForEachUnit = 48;
  const bool is_first_order = step.part == pb::Variable::WIDE;
  if (step.is_in_table) return is_first_order ? 0 : step.contention.crowding / kCrowdingForEachUnit;
  // Damped layers keep more of their ReLUs on, which costs CPU, so a small lag damps them little.
  return is_first_order ? 1 : std::clamp(lag / 4, 1.0, 8.0);
}

// For steps that are as long as Adagrad's are after `age` batches.
double DampingAtAge(double age, const DampedStep& step, double lag) {
  const double reach = Sensitivity(step, lag) * lag;
  return std::sqrt(1 + reach * reach / age);
}

// Accumulators can do most of the damping themselves. They do where they see the sum of a sync
// step's batches, and where large gradients have swollen them: those of an undamped start, or those
// that a very long lag brings to embeddings and layers.
double LagLeftByAccumulators(const DampedStep& step) {
  constexpr double kLongLag = 32;
  const double lag = step.contention.lag;
  if (step.summed_batches > 1) return lag / 4;
  const double left = std::clamp(8.0 * step.first_lag, lag / 4, lag);
  if (step.part == pb::Variable::WIDE) return left;
  return std::min(left, std::sqrt(kLongLag * left));
}

}  // namespace

double DampingOf(const DampedStep& step, const Spec& optimizer) {
  // At their default rates, Adam's and RMSProp's steps are as long as Adagrad's at this age.
  constexpr double kAgeOfSteadySteps = 2500;
  // Only Adagrad's and FTRL's first steps are too long for the sum of several batches.
  const bool is_sync = step.summed_batches > 1;
  const double lag = step.contention.lag;
  switch (optimizer.type()) {
    case Spec::adagrad:
    case Spec::ftrl:
      return DampingAtAge(static_cast<double>(step.steps_before + 1) * step.summed_batches, step,
                          LagLeftByAccumulators(step));
    case Spec::adam:
    case Spec::rmsprop: return is_sync ? 1 : DampingAtAge(kAgeOfSteadySteps, step, lag);
    case Spec::sgd:
    case Spec::momentum: return is_sync || step.is_in_table ? 1 : 1 + lag / 2;
  }
  return 1;
}

}  // namespace shoal

#include "master/workload/concurrency.h"

#include <algorithm>
#include <cmath>

#include "lib/model/settings.h"
#include "lib/spec/optimizer_rules.h"
#include "lib/spec/spec.h"
#include "proto/model.pb.h"

namespace shoal {
namespace {

constexpr int64_t kStalenessPerBatchInFlight = 8;
constexpr int kPsPerBatch = 2;
constexpr int kMostBatches = 16;
constexpr int64_t kFirstStepsForEachThread = 8;

// A lag that needs little damping. The steps of Adagrad and FTRL shrink with the root of their
// number; of other optimizers' and models' nothing is known.
int64_t HarmlessLag(const pb::JobSpec& spec, int64_t version) {
  const pb::TrainingSpec& training = spec.training();
  if (IsCustom(spec) || training.scale_by_staleness()) return 0;
  for (const auto part : {pb::Variable::WIDE, pb::Variable::EMBEDDINGS, pb::Variable::DENSE}) {
    const auto type = OptimizerOf(part, training.optimizer()).type();
    if (type != pb::OptimizerSpec::adagrad && type != pb::OptimizerSpec::ftrl) return 0;
  }
  return static_cast<int64_t>(std::sqrt(static_cast<double>(version)) / 5);
}

}  // namespace

Concurrency Concurrency::For(const pb::JobSpec& spec, const Load& load) {
  const pb::TrainingSpec& training = spec.training();
  // The first steps are the longest, so they allow for the workers that are about to join too.
  const bool is_starting = load.version < kFirstStepsForEachThread * load.planned_threads;
  const auto threads = std::max<int64_t>({1, load.threads, is_starting ? load.planned_threads : 0});
  int64_t batches = IsSync(spec) ? kMostBatches : training.batches_per_call();
  if (batches == 0)
    batches = std::min<int64_t>(
        {load.ps / kPsPerBatch, kMostBatches, HarmlessLag(spec, load.version) / threads});
  // Each thread's batches may all land between another's pull and push, and then its next ones.
  if (training.has_max_staleness())
    batches = std::min(batches, training.max_staleness() / (2 * threads));
  batches = std::max<int64_t>(1, batches);
  const int64_t max_staleness = training.has_max_staleness()
                                    ? training.max_staleness()
                                    : kStalenessPerBatchInFlight * threads * batches;
  const int64_t in_flight = std::clamp<int64_t>(load.tasks, 1, threads) * batches;
  return {static_cast<int>(batches), max_staleness,
          static_cast<int>(std::min(in_flight - 1, max_staleness))};
}

}  // namespace shoal

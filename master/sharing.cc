#include "master/sharing.h"

#include <algorithm>
#include <cmath>

#include "lib/core/optimizer_rules.h"
#include "lib/core/spec.h"
#include "lib/model/layout.h"

namespace shoal {
namespace {

constexpr int64_t kStalenessPerBatchInFlight = 8;
constexpr int kPsPerBatch = 2;
constexpr int kMostBatches = 16;

// A worker holds all that a call carries, several times over.
constexpr int64_t kMostRecords = 8192;
constexpr size_t kMostDenseWeights = 4 << 20;

// Gradients that lag too far for the size of the steps set the weights swinging. The steps of
// Adagrad and FTRL shrink with the root of their number; of the other optimizers' nothing is known.
// On the reference workload the swinging begins at about twice this.
int64_t HarmlessLag(const pb::TrainingSpec& training, int64_t version) {
  for (const auto part : {pb::Variable::WIDE, pb::Variable::EMBEDDINGS, pb::Variable::DENSE}) {
    const auto type = OptimizerOf(part, training.optimizer()).type();
    if (type != pb::OptimizerSpec::adagrad && type != pb::OptimizerSpec::ftrl) return 0;
  }
  return static_cast<int64_t>(std::sqrt(static_cast<double>(version)) / 5);
}

}  // namespace

Sharing Sharing::For(const pb::Manifest& manifest, int64_t version, int ps, int64_t threads) {
  const pb::TrainingSpec& training = manifest.job().spec().training();
  threads = std::max<int64_t>(1, threads);
  int64_t batches = training.batches_per_call();
  if (!training.has_batches_per_call()) {
    batches = IsSync(manifest.job().spec())
                  ? kMostBatches
                  : std::min<int64_t>(
                        {ps / kPsPerBatch, kMostBatches, HarmlessLag(training, version) / threads});
    batches = std::min(batches, kMostRecords / training.batch_size());
  }
  const size_t dense = DenseBlocks(manifest.blueprint().layout(), /*partitions=*/1).size();
  batches = std::min(batches, static_cast<int64_t>(kMostDenseWeights / (dense + 1)));
  // Each thread's batches may all land between another's pull and push, and then its next ones.
  if (training.has_max_staleness())
    batches = std::min(batches, training.max_staleness() / (2 * threads));
  batches = std::max<int64_t>(1, batches);
  return {static_cast<int>(batches), training.has_max_staleness()
                                         ? training.max_staleness()
                                         : kStalenessPerBatchInFlight * threads * batches};
}

}  // namespace shoal

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/features/transformer.h"
#include "serve/saved_model.h"
#include "serve/unseen_ids.h"

namespace shoal {

// Runs a saved model on batches. For one thread at a time.
class Scorer {
 public:
  static constexpr size_t kBatchSize = 1024;

  // `saved` must outlive it.
  static absl::StatusOr<Scorer> Create(const SavedModel& saved, const ModelFactory& make_model);

  // Scores with these in place of the saved model's own, for as long as they live. A caller that
  // knows that the dense weights are as before can save their copy.
  void Use(const WeightSource& source, bool has_same_dense);

  // For records that a Transformer of this model has made. Valid until the next call.
  // With `has_context` they share most features, which a built-in model then works on once.
  absl::StatusOr<std::span<const float>> Score(const Batch& batch, bool has_context = false);

  // The same, but for retrieval each record's two vectors rather than their dot product.
  absl::StatusOr<std::span<const float>> Run(const Batch& batch, bool has_context = false);

  // For retrieval: appends the vector of each record's candidate, and returns their length.
  absl::StatusOr<size_t> EmbedCandidates(const Batch& batch, std::vector<float>& vectors);

  // Of all that has been scored since they were cleared.
  UnseenIds& unseen_ids() { return unseen_ids_; }

 private:
  Scorer(const SavedModel& saved, std::unique_ptr<Model> model);

  const SavedModel& saved_;
  const WeightSource* source_;
  Objective objective_;
  std::unique_ptr<Model> model_;
  std::vector<float> dots_;
  std::vector<KeySet> keys_;
  Parameters weights_;
  UnseenIds unseen_ids_;
};

}  // namespace shoal

#pragma once

#include "lib/data/key_set.h"
#include "proto/model.pb.h"
#include "shoal/model.h"

// Calls a model that may be a user's, and so checks what comes back.
namespace shoal {

absl::StatusOr<pb::ModelLayout> LayoutOf(const ModelFactory& make_model,
                                         const ModelSettings& settings);

// An error if the model's variables are not those of `stored`, as after a change of its program.
absl::StatusOr<std::unique_ptr<Model>> MakeModelFor(const pb::ModelLayout& stored,
                                                    const ModelFactory& make_model,
                                                    const ModelSettings& settings);

// Builds a set of keys for each table, and points `weights` at their positions.
void FindKeys(Model& model, const Batch& batch, int partitions, std::span<KeySet> keys,
              Parameters& weights);

absl::StatusOr<std::span<const float>> CheckedScores(Model& model, const Objective& objective,
                                                     const Batch& batch, const Parameters& weights);

// Sets `gradient`, and returns the loss.
absl::StatusOr<double> CheckedGradient(Model& model, const Batch& batch, const Parameters& weights,
                                       float scale, Parameters& gradient);

}  // namespace shoal

#pragma once

#include "lib/base/key_set.h"
#include "proto/model.pb.h"
#include "shoal/model.h"

// Calls a model that may be a user's, and so checks what comes back.
namespace shoal {

// `stored` is the layout that the job has, if any. That stands if it has the model's source, and
// the factory answers NOT_FOUND because the files are gone.
absl::StatusOr<pb::ModelLayout> LayoutOf(const ModelFactory& make_model,
                                         const ModelSettings& settings,
                                         const pb::ModelLayout& stored = {});

// An error if the variables differ, as after a change of the model's program.
absl::Status CheckSameVariables(const pb::ModelLayout& declared, const pb::ModelLayout& stored);

// Makes it from any source that `stored` has, and checks that its variables are the same.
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

#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "proto/spec.pb.h"

namespace shoal {

inline constexpr size_t kMostClasses = 10'000;
inline constexpr size_t kMostSegments = 1'000;  // In one column.

// Reads and checks a manifest, after applying `overrides` such as "spec.training.epochs=3". The
// result has its defaults filled in and its column ranges spelled out, and reads back unchanged.
absl::StatusOr<pb::Job> ParseJob(const std::string& yaml,
                                 std::span<const std::string> overrides = {});

// Names the first field in which two specs describe different models, with both its values.
// Replicas, epochs and the like may differ, since they can change in the life of a model. So may
// the paths of the data, since it is their content that counts.
std::optional<std::string> ModelDifference(const pb::JobSpec& stored, const pb::JobSpec& wanted);

// Of one variable of a model, so that it fits a message.
inline constexpr int64_t kMostValuesInWeights = 1 << 27;

// For a new model. ParseJob leaves the field unset, because a resumed model keeps its own number.
int PartitionsFor(const pb::PsSpec& ps);

inline absl::Duration LeaseOf(const pb::JobSpec& spec) {
  return absl::Seconds(spec.lease_seconds());
}

// The longest that the master or a member goes without a word to the other.
inline absl::Duration HeartbeatFor(absl::Duration lease) {
  return std::min(lease / 4, absl::Seconds(1));
}

inline bool HasCrossLayers(const pb::ModelSpec& model) {
  return model.type() == pb::ModelSpec::dcn || model.type() == pb::ModelSpec::dcnV2;
}

// Whether it cannot do without them. twoTower may have some.
inline bool HasHiddenLayers(const pb::ModelSpec& model) {
  const auto is = [&](auto... types) { return ((model.type() == types) || ...); };
  return HasCrossLayers(model) ||
         is(pb::ModelSpec::wideDeep, pb::ModelSpec::deepfm, pb::ModelSpec::mlp, pb::ModelSpec::dlrm,
            pb::ModelSpec::din, pb::ModelSpec::mmoe);
}

inline bool IsRetrieval(const pb::JobSpec& spec) {
  return spec.model().task() == pb::ModelSpec::retrieval;
}

inline bool EvaluatesOnTrainingFiles(const pb::DataSpec& data) {
  return data.has_eval_fraction() || data.has_holdout();
}

inline bool IsStream(const pb::JobSpec& spec) { return spec.data().has_stream(); }

inline bool IsCustom(const pb::JobSpec& spec) {
  return spec.model().type() == pb::ModelSpec::custom;
}

inline bool IsTorch(const pb::JobSpec& spec) { return spec.model().type() == pb::ModelSpec::torch; }

// Whether only a worker can say what its weights are.
inline bool IsUsersModel(const pb::JobSpec& spec) { return IsCustom(spec) || IsTorch(spec); }

// `replicas`, brought within the bounds.
inline int Bounded(int replicas, const pb::AutoscaleSpec& bounds) {
  return std::clamp(replicas, std::max(1, bounds.min_replicas()), bounds.max_replicas());
}

inline bool IsSync(const pb::JobSpec& spec) {
  return spec.training().mode() == pb::TrainingSpec::sync;
}

}  // namespace shoal

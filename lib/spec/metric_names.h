#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/spec.pb.h"
#include "proto/status.pb.h"

// Metrics by the names that manifests and statuses have for them.
namespace shoal {

// The values of k.
std::vector<int> CutoffsOf(const pb::JobSpec& spec);

inline std::string NdcgName(int k) { return "ndcgAt" + std::to_string(k); }
inline std::string RecallName(int k) { return "recallAt" + std::to_string(k); }

// Those of a task that can be said to improve. The first is the one that is watched by default.
std::vector<std::string> MetricsToWatch(const pb::JobSpec& spec, pb::ModelSpec::Task task);

// One of those, negated if lower is better, unless it is undefined. An empty `head` is the first.
std::optional<double> MeritOf(const pb::Evaluation& evaluation, const std::string& head,
                              const std::string& metric);

}  // namespace shoal

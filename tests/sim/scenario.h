#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/spec.pb.h"
#include "proto/status.pb.h"

namespace shoal::sim {

class Cluster;
class World;

using EventTypes = std::set<pb::Event::Type>;

// Of a seed's job.
enum class JobKind { kEpochs, kStream, kProgram };
inline JobKind KindOf(uint64_t seed) {
  return seed % 4 == 3 ? JobKind::kProgram : seed % 4 == 1 ? JobKind::kStream : JobKind::kEpochs;
}

// Runs the job that `seed` describes through a storm of faults, lets the weather clear, requires
// the job to finish, and checks the promises of its kind. Returns the kinds of event that occurred.
absl::StatusOr<EventTypes> RunScenario(uint64_t seed, bool verbose);

// The rest are its parts.

// With `may_spare_a_copy`, a job with two copies sometimes gets only what it must ride out.
void Storm(World& world, Cluster& cluster, bool may_spare_a_copy);
absl::StatusOr<EventTypes> RunProgramScenario(World& world);
absl::StatusOr<EventTypes> RunStreamScenario(World& world);

// A program's job without data, after changes such as "worker.replicas=2".
pb::Job ProgramJobWith(std::vector<std::string> changes);

}  // namespace shoal::sim

#pragma once

#include <cstdint>
#include <set>

#include "absl/status/statusor.h"
#include "proto/status.pb.h"

namespace shoal::sim {

// Runs the job that `seed` describes through a storm of faults, lets the weather clear, requires
// the job to finish, and checks the promise of its mode. Returns the kinds of event that occurred.
absl::StatusOr<std::set<pb::Event::Type>> RunScenario(uint64_t seed, bool verbose);

}  // namespace shoal::sim

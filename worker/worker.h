#pragma once

#include <stop_token>

#include "shoal/identity.h"
#include "shoal/model.h"

namespace shoal {

// The worker process: indexes, trains and evaluates the spec's model until it is dismissed.
// Without `models` it joins all the same, to fail the job with the reason.
absl::Status RunOwnWorker(const Identity& identity, const absl::StatusOr<ModelFactory>& models,
                          std::stop_token leave);

}  // namespace shoal

#pragma once

#include <stop_token>

#include "shoal/identity.h"

namespace shoal {

// The worker process: indexes, trains and evaluates the spec's model until it is dismissed.
absl::Status RunBuiltInWorker(const Identity& identity, std::stop_token leave);

}  // namespace shoal

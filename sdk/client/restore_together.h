#pragma once

#include <string>

#include "shoal/client.h"

namespace shoal {

// What a worker does that finds the others long past this call.
enum class Latecomer { kGoesOn, kRestores };

// All workers meet, and worker 0 restores. None writes after that, or reads before it.
absl::Status RestoreTogether(Client& client, const std::string& checkpoint, Latecomer latecomer);

}  // namespace shoal

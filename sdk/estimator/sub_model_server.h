#pragma once

#include <functional>
#include <memory>
#include <string>

#include "sdk/client/lifetime.h"
#include "shoal/model_server.h"

namespace shoal {

// Serves the passes of a sub-model until `lifetime` ends, and returns why it has. `advertise` gets
// the server's address once it takes calls.
absl::Status ServeSubModel(const Identity& identity, const ModelServer& server,
                           const std::shared_ptr<Lifetime>& lifetime,
                           const std::function<void(const std::string&)>& advertise);

}  // namespace shoal

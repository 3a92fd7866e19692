#pragma once

#include <functional>
#include <string>

#include "lib/checkpoint/output.h"
#include "lib/net/address.h"
#include "lib/net/certificates.h"
#include "shoal/model.h"

namespace shoal {

struct ServeOptions {
  std::string checkpoint;  // As in SavedModel::Load().
  bool follow = false;     // Instead: the newest, whenever there is one.
  Address listen;
  std::string token;  // Empty if none is needed.
  std::optional<Certificates> tls;
  std::string name;  // As in ServeRoutes.
  int threads = 1;
  absl::Duration linger;  // How long new requests are still taken after a signal.
  // It may begin the command anew, so it is asked as early as can be.
  std::function<absl::StatusOr<ModelFactory>(const pb::JobSpec&)> models_of;
};

// `shoal serve`, until SIGTERM or SIGINT. `output` may be an export. Call it before any thread
// starts.
absl::Status RunServer(const Output& output, const ServeOptions& options);

}  // namespace shoal

// It has nothing to work with that a user's program lacks.
#include "worker/worker.h"

#include "shoal/worker.h"

namespace shoal {

absl::Status RunBuiltInWorker(const Identity& identity, std::stop_token leave) {
  return WorkOnTasks(identity, MakeBuiltInModel, /*hooks=*/{}, std::move(leave));
}

}  // namespace shoal

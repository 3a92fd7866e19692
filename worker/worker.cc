// It has nothing to work with that a user's program lacks.
#include "worker/worker.h"

#include "shoal/worker.h"

namespace shoal {

absl::Status RunOwnWorker(const Identity& identity, const absl::StatusOr<ModelFactory>& models,
                          std::stop_token leave) {
  const ModelFactory refuse = [&](const ModelSettings& /*settings*/) { return models.status(); };
  return WorkOnTasks(identity, models.value_or(refuse), /*hooks=*/{}, std::move(leave));
}

}  // namespace shoal

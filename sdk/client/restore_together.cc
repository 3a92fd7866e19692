#include "sdk/client/restore_together.h"

#include "sdk/client/connection.h"

namespace shoal {

absl::Status RestoreTogether(Client& client, const std::string& checkpoint, Latecomer latecomer) {
  SHOAL_RETURN_IF_ERROR(client.Barrier("shoal/restoring"));
  if (latecomer == Latecomer::kGoesOn && client.connection().session().job_state().is_late())
    return absl::OkStatus();
  if (client.worker_index() == 0)
    SHOAL_RETURN_IF_ERROR(Retry(client, [&] { return client.Restore(checkpoint); }));
  return Retry(client, [&] { return client.Barrier("shoal/restored"); });
}

}  // namespace shoal

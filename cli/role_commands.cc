// `shoal master`, `shoal ps` and `shoal worker`.
#include <cstdlib>

#include "cli/commands.h"
#include "cli/manifest.h"
#include "lib/core/log.h"
#include "lib/core/status.h"
#include "lib/net/token.h"
#include "master/master.h"
#include "ps/ps.h"
#include "worker/worker.h"

namespace shoal::cli {
namespace {

// `prepare` takes the token, checks the arguments, and returns the process to run.
template <typename Prepare>
Exit RunRole(const std::string& name, Prepare prepare) {
  SetLogName(name);
  const char* token = std::getenv(kTokenVariable);
  if (token == nullptr || *token == '\0') {
    return Finish(
        Invalid("set %s to a secret that all of the job's processes share", kTokenVariable),
        Exit::kBadUsage);
  }
  const absl::StatusOr<std::function<absl::Status()>> process = prepare(token);
  if (!process.ok()) return Finish(process.status(), Exit::kBadUsage);
  return Finish(Within(name, (*process)()));
}

using Process = absl::StatusOr<std::function<absl::Status()>>;

}  // namespace

Exit Master::Execute() const {
  return RunRole("master", [&](const std::string& token) -> Process {
    MasterOptions options{.token = token, .restarts = restarts};
    SHOAL_ASSIGN_OR_RETURN(options.job, LoadManifest(manifest));
    SHOAL_ASSIGN_OR_RETURN(options.rest, Address::Parse(listen));
    SHOAL_ASSIGN_OR_RETURN(options.rpc, Address::Parse(rpc));
    return [options] { return RunMaster(options); };
  });
}

Exit Ps::Execute() const {
  return RunRole(name, [&](const std::string& token) -> Process {
    SHOAL_ASSIGN_OR_RETURN(const Address address, Address::Parse(listen));
    return [this, token, address] { return RunPs({name, master, token}, address); };
  });
}

Exit Worker::Execute() const {
  return RunRole(name, [&](const std::string& token) -> Process {
    return [this, token] { return RunWorker({name, master, token}); };
  });
}

}  // namespace shoal::cli

// A program's main(), and its environment.
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/net/token.h"
#include "lib/spec/member_name.h"
#include "shoal/model_server.h"
#include "shoal/worker.h"

namespace shoal {
namespace {

// An exit with 0 would count as done, and with another status as a crash. The first process of a
// container is deaf to the signal, and so says it as a shell would.
[[noreturn]] void DieOfSigterm(int /*signal*/ = 0) {
  std::signal(SIGTERM, SIG_DFL);
  sigset_t term;
  sigemptyset(&term);
  sigaddset(&term, SIGTERM);
  pthread_sigmask(SIG_UNBLOCK, &term, nullptr);
  std::raise(SIGTERM);
  _exit(128 + SIGTERM);
}

int Main(const std::function<absl::Status(const Identity&)>& run) {
  const absl::StatusOr<Identity> identity = Identity::FromEnvironment();
  if (identity.ok()) SetLogName(identity->name);
  KeepLargeAllocations();
  const absl::Status status = identity.ok() ? run(*identity) : identity.status();
  if (absl::IsCancelled(status)) DieOfSigterm();
  if (!status.ok()) Log(Severity::kError, MessageOf(status));
  return status.ok() ? 0 : identity.ok() ? 1 : 2;
}

}  // namespace

absl::StatusOr<Identity> Identity::FromEnvironment() {
  for (const char* variable : {kNameVariable, kMasterVariable, kTokenVariable}) {
    if (EnvironmentValue(variable).empty()) {
      return Error(absl::StatusCode::kFailedPrecondition,
                   "%s is not set; a job starts this program, as its spec.worker.command or one of "
                   "its spec.modelServers",
                   variable);
    }
  }
  Identity identity{EnvironmentValue(kNameVariable), EnvironmentValue(kMasterVariable),
                    EnvironmentValue(kTokenVariable), EnvironmentValue(kUidVariable),
                    std::atoi(EnvironmentValue(kCpusVariable).c_str())};
  if (!EnvironmentValue(kHostVariable).empty()) identity.host = EnvironmentValue(kHostVariable);
  return identity;
}

int RunProgram(const std::function<absl::Status(Client&)>& program) {
  std::signal(SIGTERM, DieOfSigterm);
  return Main([&](const Identity& identity) -> absl::Status {
    SHOAL_ASSIGN_OR_RETURN(Client client, Client::Connect(identity));
    const auto once = [&] {
      SHOAL_RETURN_IF_ERROR(program(client));
      return client.Close();
    };
    absl::Status status = once();
    while (IsRestored(status)) {
      LogInfo(
          "the job has a new master or has gone back to a checkpoint; starting over from there");
      SHOAL_RETURN_IF_ERROR(client.Reconnect());
      status = once();
    }
    return status;
  });
}

int RunWorker(ModelFactory make_model, Hooks hooks) {
  const StopWatcher watcher;
  return Main([&](const Identity& identity) {
    return WorkOnTasks(identity, std::move(make_model), std::move(hooks), watcher.stops().leave);
  });
}

int RunModelServer(const std::vector<ModelServer>& servers) {
  const StopWatcher watcher;
  return Main(
      [&](const Identity& identity) { return Serve(identity, servers, watcher.stops().leave); });
}

}  // namespace shoal

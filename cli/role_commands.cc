// `shoal master`, `shoal ps`, `shoal worker` and `shoal operator`.
#include <cstdlib>

#include "cli/commands.h"
#include "cli/manifest.h"
#include "cli/models.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/net/certificates.h"
#include "lib/net/rpc.h"
#include "lib/net/token.h"
#include "lib/spec/member_name.h"
#include "master/master.h"
#include "operator/kubernetes/operator.h"
#include "ps/ps.h"
#include "shoal/worker.h"

namespace shoal::cli {
namespace {

// `prepare` takes the token, checks the arguments, and returns the process to run.
template <typename Prepare>
Exit RunRole(const std::string& name, Prepare prepare) {
  SetLogName(name);
  AllowManyConnections();
  const std::string token = EnvironmentValue(kTokenVariable);
  if (token.empty()) {
    return Finish(
        Invalid("set %s to a secret that all of the job's processes share", kTokenVariable),
        Exit::kBadUsage);
  }
  const absl::StatusOr<std::function<absl::Status()>> process = prepare(token);
  if (!process.ok()) return Finish(process.status(), Exit::kBadUsage);
  return Finish(Within(name, (*process)()));
}

using Process = absl::StatusOr<std::function<absl::Status()>>;

absl::StatusOr<ModelFactory> BuiltInModels() {
  if (std::getenv(kGpuVariable) == nullptr) return ModelFactory(MakeBuiltInModel);
  return Invalid(
      "this worker was given a GPU, which only a torch or custom model can use; take it out of "
      "spec.worker.resources");
}

absl::StatusOr<kubernetes::OperatorOptions> Prepare(const Operator& command) {
  kubernetes::OperatorOptions options{
      .cluster = {.url = command.api_server, .credentials = command.credentials},
      .image = command.image,
      .namespaces = {command.namespaces.begin(), command.namespaces.end()},
      .lease = command.lease};
  SHOAL_ASSIGN_OR_RETURN(options.listen, Address::Parse(command.listen));
  if (options.cluster.url.empty()) {
    const char* host = std::getenv("KUBERNETES_SERVICE_HOST");
    const char* port = std::getenv("KUBERNETES_SERVICE_PORT");
    if (host == nullptr || port == nullptr)
      return Invalid(
          "this is not a pod; install the Helm chart, or give --api-server and --credentials");
    options.cluster.url = "https://" + Address{.host = host, .port = std::atoi(port)}.ToString();
  }
  if (!options.cluster.url.starts_with("https://"))
    return Invalid("--api-server: %s must begin with https://", Quoted(options.cluster.url));
  return options;
}

}  // namespace

Exit Master::Execute() const {
  return RunRole("master", [&](const std::string& token) -> Process {
    MasterOptions options{.token = token, .restarts = restarts, .logs_failure = !quiet_failure};
    SHOAL_ASSIGN_OR_RETURN(options.job, LoadManifest(manifest));
    SHOAL_ASSIGN_OR_RETURN(const auto certificates, OwnCertificates());
    if (options.job.spec().security().mutual_tls() && !certificates) {
      return Invalid(
          "spec.security.mutualTls: set %s to a folder that holds ca.crt, tls.crt and tls.key",
          kTlsVariable);
    }
    SHOAL_ASSIGN_OR_RETURN(options.rest, Address::Parse(listen));
    SHOAL_ASSIGN_OR_RETURN(options.rpc, Address::Parse(rpc));
    return [options] { return RunMaster(options, StopWatcher().stops()); };
  });
}

Exit Ps::Execute() const {
  return RunRole(name, [&](const std::string& token) -> Process {
    SHOAL_ASSIGN_OR_RETURN(const Address address, Address::Parse(listen));
    ExitWhenOutOfMemory();
    if (address.IsLoopback()) ExpectFewConnections();  // One machine's workers.
    return [this, token, address] {
      return RunPs({name, master, token, uid, threads}, address, StopWatcher().stops());
    };
  });
}

Exit Worker::Execute() const {
  ExpectFewConnections();
  return RunRole(name, [&](const std::string& token) -> Process {
    return [this, token] {
      // They wait for the watcher, even while Python starts.
      const SignalQueue held({SIGTERM, SIGINT});
      const absl::StatusOr<ModelFactory> models = torch ? TorchModels() : BuiltInModels();
      // Without models it joins all the same, to fail the job with the reason.
      const ModelFactory refuse = [&](const ModelSettings& /*unused*/) { return models.status(); };
      return WorkOnTasks({name, master, token, uid, threads}, models.value_or(refuse), /*hooks=*/{},
                         StopWatcher().stops().leave);
    };
  });
}

Exit Operator::Execute() const {
  SetLogName("operator");
  const absl::StatusOr<kubernetes::OperatorOptions> options = Prepare(*this);
  if (!options.ok()) return Finish(options.status(), Exit::kBadUsage);
  return Finish(kubernetes::RunOperator(*options));
}

}  // namespace shoal::cli

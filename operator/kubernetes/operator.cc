#include "operator/kubernetes/operator.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <climits>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/io/file_system.h"
#include "operator/kubernetes/client/election.h"
#include "operator/kubernetes/controller_manager.h"

namespace shoal::kubernetes {
namespace {

// A restarted container has the same host name, and is another candidate.
std::string NewCandidate() {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), host.size() - 1);
  return absl::StrFormat("%s_%016x", host.data(), Unguessable());
}

// What the probes tell. Trouble with the API makes a replica unready, and never unhealthy, since a
// restart would not help.
struct Health {
  std::atomic<int64_t> last_round = absl::ToUnixSeconds(Now());
  std::atomic<bool> reaches_api = false;
};

HttpResponse Route(const HttpRequest& request, const Health& health, const Metrics& metrics) {
  const auto probe = [](bool passes, const char* otherwise) {
    return passes ? HttpResponse{.body = "ok\n", .content_type = "text/plain"}
                  : HttpResponse::Error(503, "Unavailable", otherwise);
  };
  if (request.path == "/healthz")
    return probe(Now() < absl::FromUnixSeconds(health.last_round) + absl::Minutes(1),
                 "the operator is stuck");
  if (request.path == "/readyz")
    return probe(health.reaches_api, "the operator cannot take part in the election; see its log");
  if (request.path == "/metrics") return metrics.Scrape();
  return HttpResponse::Error(404, "NotFound", "there are only /healthz, /readyz and /metrics");
}

}  // namespace

absl::Status RunOperator(const OperatorOptions& options) {
  SignalQueue signals({SIGTERM, SIGINT});
  std::signal(SIGPIPE, SIG_IGN);
  Health health;
  Metrics metrics;
  SHOAL_ASSIGN_OR_RETURN(const std::string home,
                         ReadCredential(JoinPath(options.cluster.credentials, "namespace")));
  SHOAL_ASSIGN_OR_RETURN(const auto api,
                         Api::Connect(options.cluster, {.timeout = Election::kRound}));
  SHOAL_ASSIGN_OR_RETURN(
      const auto server,
      HttpServer::Start(options.listen,
                        [&](const HttpRequest& request) { return Route(request, health, metrics); },
                        {}));
  LogInfo("serving probes and metrics at http://%s", server->address().ToString());

  Election election(*api, {home, options.lease}, NewCandidate());
  std::unique_ptr<ControllerManager> manager;
  do {
    const absl::Status campaign = election.Campaign(Now());
    if (!campaign.ok()) LogWarning("cannot take part in the election: %s", campaign.message());
    health.reaches_api = campaign.ok();
    health.last_round = absl::ToUnixSeconds(Now());
    if (const bool leads = election.Leads(Now()); leads && !manager) {
      LogInfo("this replica is the leader");
      SHOAL_ASSIGN_OR_RETURN(manager, ControllerManager::Start(options, metrics));
    } else if (!leads && manager) {
      LogWarning("this replica is no longer the leader; running jobs go on by themselves");
      manager.reset();
    }
    metrics.Show(manager != nullptr,
                 manager ? manager->CountJobsByPhase() : std::map<std::string, int>());
  } while (!signals.Next(Election::kRound));
  manager.reset();
  election.Resign();
  return absl::OkStatus();
}

}  // namespace shoal::kubernetes

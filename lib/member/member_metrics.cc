#include "lib/member/member_metrics.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/metrics/metric_set.h"
#include "lib/net/access.h"
#include "lib/spec/member_name.h"

namespace shoal {
namespace {

void AddWorker(const pb::WorkerReport& worker, MetricSet& set) {
  const pb::WorkerReport::Totals& totals = worker.totals();
  set.Show("worker_threads", "How many batches it computes at once.", worker.threads());
  set.Count("worker_records", "Records that it has trained on.", totals.records());
  for (const auto& [outcome, count] : {std::pair("accepted", totals.batches()),
                                       {"stale", totals.stale()},
                                       {"duplicate", totals.duplicate()}})
    set.Count("worker_gradients", "Its gradients, by outcome.", count, {{"outcome", outcome}});
  set.Count("worker_lag_versions", "The versions by which its accepted gradients lagged.",
            totals.lag());
  set.Count("worker_busy_seconds", "The time that its threads have spent on training.",
            totals.busy_seconds());
  set.Count("worker_waiting_seconds", "The part of the busy time spent in calls to the ps.",
            totals.waiting_seconds());
}

void AddPs(const pb::PsReport& ps, MetricSet& set) {
  using Partition = pb::PsReport::Partition;
  set.Show("ps_rows", "The rows of the partitions that it serves.", ps.rows());
  set.Show("ps_memory_bytes", "What its partitions take.", ps.memory_bytes());
  if (ps.memory_limit_bytes() > 0)
    set.Show("ps_memory_limit_bytes", "What the process may use.", ps.memory_limit_bytes());
  for (int state = Partition::State_MIN; state <= Partition::State_MAX; ++state) {
    set.Show("ps_partitions", "Its partitions, by state.",
             std::ranges::count(ps.partitions(), state, &Partition::state),
             {{"state", absl::AsciiStrToLower(Partition::State_Name(state))}});
  }
}

HttpResponse MetricsOf(const pb::Report& report) {
  MetricSet set("shoal_");
  set.Show("member_info", "Its name in the job's status.", 1, {{"name", report.identity().name()}});
  if (report.worker().has_totals()) AddWorker(report.worker(), set);
  if (report.has_ps()) AddPs(report.ps(), set);
  return set.Scrape();
}

}  // namespace

MemberMetrics::MemberMetrics(std::string token) : token_(std::move(token)) {
  const std::string address = EnvironmentValue(kMetricsVariable);
  if (address.empty()) return;
  if (const absl::Status listens = Listen(address); !listens.ok())
    LogWarning("serving no metrics: %s: %s", kMetricsVariable, listens.message());
}

void MemberMetrics::OnSetup(const pb::Setup& setup) {
  const MutexLock lock(mutex_);
  needs_token_ = setup.spec().security().token_for_reading();
}

void MemberMetrics::OnReport(pb::Report report) {
  const MutexLock lock(mutex_);
  report_.Swap(&report);
}

absl::Status MemberMetrics::Listen(const std::string& address) {
  SHOAL_ASSIGN_OR_RETURN(const Address listen, Address::Parse(address));
  const auto route = [this, listen](const HttpRequest& request) { return Route(request, listen); };
  SHOAL_ASSIGN_OR_RETURN(const auto certificates, OwnCertificates());
  const HttpServer::Options for_a_few{.threads = 1, .connections = 16, .tls = certificates};
  SHOAL_ASSIGN_OR_RETURN(server_, HttpServer::Start(listen, route, for_a_few));
  return absl::OkStatus();
}

HttpResponse MemberMetrics::Route(const HttpRequest& request, const Address& listen) {
  if (request.path != "/metrics")
    return HttpResponse::Error(404, "NotFound", "there is only /metrics");
  if (request.method != "GET") return HttpResponse::Only("GET", request);
  const MutexLock lock(mutex_);
  if (!needs_token_.has_value())
    return HttpResponse::Error(503, "Unavailable", "this process has not reached its master yet");
  if (auto refusal = Access(token_, *needs_token_, listen).Refusal(request, Use::kRead))
    return *std::move(refusal);
  return MetricsOf(report_);
}

}  // namespace shoal

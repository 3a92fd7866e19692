#include "master/web/rest.h"

#include <algorithm>
#include <vector>

#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/job_status.h"
#include "master/dashboard/page.h"
#include "master/web/metrics.h"
#include "master/web/openapi.h"

namespace shoal {
namespace {

HttpResponse JsonResponse(const google::protobuf::Message& message) {
  return {.body = ToJsonText(message) + "\n"};
}

HttpResponse Refusal(const absl::Status& error) {
  if (absl::IsInvalidArgument(error))
    return HttpResponse::Error(400, "BadRequest", MessageOf(error));
  if (absl::IsFailedPrecondition(error))
    return HttpResponse::Error(409, "Conflict", MessageOf(error));
  return HttpResponse::Error(503, "Unavailable", MessageOf(error));
}

HttpResponse GetJob(const HttpRequest& request, JobApi& job) {
  if (request.query == "watching") job.OnWatched();
  return JsonResponse(job.Status());
}

HttpResponse GetEvents(const HttpRequest& /*request*/, JobApi& job) {
  return JsonResponse(job.Events());
}

HttpResponse GetHistory(const HttpRequest& /*request*/, JobApi& job) {
  return JsonResponse(job.History());
}

HttpResponse GetPartitions(const HttpRequest& /*request*/, JobApi& job) {
  job.OnWatched();  // The dashboard asks for these each second.
  return JsonResponse(job.Partitions());
}

HttpResponse GetTargets(const HttpRequest& request, JobApi& job) {
  return ScrapeTargetsOf(job.Status(), request.host);
}

HttpResponse GetMetrics(const HttpRequest& /*request*/, JobApi& job) {
  return MetricsOf(job.Status());
}

HttpResponse GetPage(const HttpRequest& /*request*/, JobApi& /*job*/) { return DashboardPage(); }

HttpResponse GetHealth(const HttpRequest& /*request*/, JobApi& /*job*/) {
  return {.body = "ok\n", .content_type = "text/plain"};
}

HttpResponse GetReadiness(const HttpRequest& request, JobApi& job) {
  if (job.Status().activity() != kStarting) return GetHealth(request, job);
  return Refusal(absl::UnavailableError("the master is still reading its output"));
}

HttpResponse PutScale(const HttpRequest& request, JobApi& job) {
  pb::Scale scale;
  absl::Status status = FromJsonText(request.body, scale);
  if (status.ok() && !scale.has_workers() && !scale.has_ps() && !scale.has_copies()) {
    status = Invalid(R"(give workers, ps or copies, as in {"workers": 4, "ps": 2})");
  }
  if (status.ok()) status = job.Scale(scale);
  return status.ok() ? JsonResponse(job.Status()) : Refusal(status);
}

HttpResponse PostRollback(const HttpRequest& request, JobApi& job) {
  pb::Rollback rollback;
  absl::Status status = FromJsonText(request.body, rollback);
  if (status.ok()) status = job.RollBack(rollback);
  return status.ok() ? JsonResponse(job.Status()) : Refusal(status);
}

HttpResponse PutSupervision(const HttpRequest& request, JobApi& job) {
  pb::Supervision supervision;
  absl::Status status = FromOwnJsonText(request.body, supervision);
  if (status.ok() && supervision.replicas().ps() < 1)
    status = Invalid("replicas.ps: must be at least 1");
  return status.ok() ? JsonResponse(job.Supervise(supervision)) : Refusal(status);
}

HttpResponse GetOpenApi(const HttpRequest& request, JobApi& job);

struct Endpoint : Operation {
  HttpResponse (*handle)(const HttpRequest&, JobApi&);
};

const std::vector<Endpoint>& Endpoints() {
  static const auto& endpoints = *new std::vector<Endpoint>{
      {{"GET", "/", Use::kNone, "getDashboard", "The dashboard", "text/html"}, GetPage},
      {{"GET", "/v1/job", Use::kRead, "getJob", "The status", "JobStatus"}, GetJob},
      {{"GET", "/v1/job/events", Use::kRead, "getEvents", "What has happened", "EventList"},
       GetEvents},
      {{"GET", "/v1/job/history", Use::kRead, "getHistory", "Loss and rate over time", "History"},
       GetHistory},
      {{"GET", "/v1/job/partitions", Use::kRead, "getPartitions", "Which ps holds which partition",
        "PartitionMap"},
       GetPartitions},
      {{"GET", "/v1/job/targets", Use::kRead, "getTargets", "For Prometheus' service discovery",
        "ScrapeTargets"},
       GetTargets},
      {{"PUT",
        "/v1/job/scale",
        Use::kChange,
        "scale",
        "Change how many workers, ps or copies there are",
        "JobStatus",
        "ScaleRequest",
        {400, 409, 503}},
       PutScale},
      {{"POST",
        "/v1/job/rollback",
        Use::kChange,
        "rollBack",
        "Take a stream and its servers back to a kept checkpoint",
        "JobStatus",
        "RollbackRequest",
        {400, 409, 503}},
       PostRollback},
      {{"PUT",
        "/v1/job/supervision",
        Use::kChange,
        "supervise",
        "For shoal run and the operator alone",
        "SupervisionReply",
        "Supervision",
        {400}},
       PutSupervision},
      {{"GET", "/metrics", Use::kRead, "getMetrics", "For Prometheus", "text/plain"}, GetMetrics},
      {{"GET", "/healthz", Use::kNone, "getHealth", "The master is alive", "text/plain"},
       GetHealth},
      {{"GET", "/readyz", Use::kNone, "getReadiness", "It takes members", "text/plain", "", {503}},
       GetReadiness},
      {{"GET", "/openapi.json", Use::kNone, "getOpenApi", "This description", "application/json"},
       GetOpenApi},
  };
  return endpoints;
}

HttpResponse GetOpenApi(const HttpRequest& /*request*/, JobApi& /*job*/) {
  return {.body = DescribeMasterApi({Endpoints().begin(), Endpoints().end()})};
}

}  // namespace

HttpResponse Route(const HttpRequest& request, JobApi& job, const Access& access) {
  const auto endpoint = std::ranges::find(Endpoints(), request.path, &Endpoint::path);
  if (endpoint == Endpoints().end()) {
    return HttpResponse::Error(404, "NotFound",
                               "there is no " + Quoted(request.path) + "; try /v1/job");
  }
  if (request.method != endpoint->method) return HttpResponse::Only(endpoint->method, request);
  if (std::optional<HttpResponse> refusal = access.Refusal(request, endpoint->use))
    return *std::move(refusal);
  return endpoint->handle(request, job);
}

}  // namespace shoal

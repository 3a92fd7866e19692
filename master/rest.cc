#include "master/rest.h"

#include <array>

#include "lib/core/job_status.h"
#include "lib/core/proto_json.h"
#include "lib/core/status.h"
#include "lib/core/text.h"
#include "master/dashboard/page.h"

namespace shoal {
namespace {

HttpResponse Json(const google::protobuf::Message& message) {
  return {.body = ToJsonText(message) + "\n"};
}

HttpResponse Refusal(const absl::Status& error) {
  if (absl::IsInvalidArgument(error))
    return HttpResponse::Error(400, "BadRequest", MessageOf(error));
  if (absl::IsFailedPrecondition(error))
    return HttpResponse::Error(409, "Conflict", MessageOf(error));
  return HttpResponse::Error(503, "Unavailable", MessageOf(error));
}

HttpResponse GetJob(const HttpRequest& /*request*/, JobApi& job) { return Json(job.Status()); }

HttpResponse GetEvents(const HttpRequest& /*request*/, JobApi& job) { return Json(job.Events()); }

HttpResponse GetHistory(const HttpRequest& /*request*/, JobApi& job) { return Json(job.Course()); }

HttpResponse GetPartitions(const HttpRequest& /*request*/, JobApi& job) {
  return Json(job.Partitions());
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
  if (status.ok() && !scale.has_workers() && !scale.has_ps()) {
    status = Invalid(R"(give workers, ps or both, as in {"workers": 4, "ps": 2})");
  }
  if (status.ok()) status = job.Scale(scale);
  return status.ok() ? Json(job.Status()) : Refusal(status);
}

HttpResponse PutSupervision(const HttpRequest& request, JobApi& job) {
  pb::Supervision supervision;
  absl::Status status = FromOwnJsonText(request.body, supervision);
  if (status.ok() && supervision.replicas().ps() < 1)
    status = Invalid("replicas.ps: must be at least 1");
  return status.ok() ? Json(job.Supervise(supervision)) : Refusal(status);
}

struct Endpoint {
  const char* method;
  std::string_view path;
  Use use;
  HttpResponse (*handle)(const HttpRequest&, JobApi&);
};

constexpr auto kEndpoints = std::to_array<Endpoint>({
    {"GET", "/", Use::kNone, GetPage},
    {"GET", "/v1/job", Use::kRead, GetJob},
    {"GET", "/v1/job/events", Use::kRead, GetEvents},
    {"GET", "/v1/job/history", Use::kRead, GetHistory},
    {"GET", "/v1/job/partitions", Use::kRead, GetPartitions},
    {"PUT", "/v1/job/scale", Use::kChange, PutScale},
    {"PUT", "/v1/job/supervision", Use::kChange, PutSupervision},
    {"GET", "/healthz", Use::kNone, GetHealth},
    {"GET", "/readyz", Use::kNone, GetReadiness},
});

}  // namespace

HttpResponse Route(const HttpRequest& request, JobApi& job, const Access& access) {
  const auto* endpoint = std::ranges::find(kEndpoints, request.path, &Endpoint::path);
  if (endpoint == kEndpoints.end()) {
    return HttpResponse::Error(404, "NotFound",
                               "there is no " + Quoted(request.path) + "; try /v1/job");
  }
  if (request.method != endpoint->method) return HttpResponse::Only(endpoint->method, request);
  if (std::optional<HttpResponse> refusal = access.Refusal(request, endpoint->use))
    return *std::move(refusal);
  return endpoint->handle(request, job);
}

}  // namespace shoal

#include "master/rest.h"

#include <array>

#include "lib/core/job_status.h"
#include "lib/core/proto_json.h"
#include "lib/core/status.h"
#include "lib/core/text.h"
#include "lib/net/token.h"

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
  std::string_view method;
  std::string_view path;
  HttpResponse (*handle)(const HttpRequest&, JobApi&);
};

constexpr std::array<Endpoint, 6> kEndpoints = {{
    {"GET", "/v1/job", GetJob},
    {"GET", "/v1/job/events", GetEvents},
    {"PUT", "/v1/job/scale", PutScale},
    {"PUT", "/v1/job/supervision", PutSupervision},
    {"GET", "/healthz", GetHealth},
    {"GET", "/readyz", GetReadiness},
}};

}  // namespace

HttpResponse Route(const HttpRequest& request, JobApi& job, const std::string& token) {
  const auto* endpoint = std::ranges::find(kEndpoints, request.path, &Endpoint::path);
  if (endpoint == kEndpoints.end()) {
    return HttpResponse::Error(404, "NotFound",
                               "there is no " + Quoted(request.path) + "; try /v1/job");
  }
  if (request.method != endpoint->method) {
    const std::string allowed(endpoint->method);
    HttpResponse response =
        HttpResponse::Error(405, "MethodNotAllowed", request.path + " takes " + allowed);
    response.allow = allowed;
    return response;
  }
  if (request.method != "GET" && !Presents(request.authorization, token)) {
    return HttpResponse::Error(
        401, "Unauthorized",
        "this needs the header 'Authorization: Bearer TOKEN' with the job's token");
  }
  return endpoint->handle(request, job);
}

}  // namespace shoal

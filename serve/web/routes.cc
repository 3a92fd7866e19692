#include "serve/web/routes.h"

#include <array>

#include "absl/strings/str_split.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "serve/web/openapi.h"

namespace shoal {
namespace {

absl::Status NoModel() { return absl::UnavailableError("no model has been loaded yet"); }

HttpResponse Refusal(const absl::Status& error) {
  if (absl::IsInvalidArgument(error))
    return HttpResponse::Error(400, "BadRequest", MessageOf(error));
  if (absl::IsResourceExhausted(error))
    return HttpResponse::Error(413, "TooLarge", MessageOf(error));
  if (absl::IsInternal(error)) {
    // A traceback tells of the server's files, so it is not for the client.
    for (const absl::string_view line : absl::StrSplit(error.message(), '\n'))
      LogWarning("the model failed: %s", line);
    return HttpResponse::Error(500, "ModelError", "the model failed; the server's log says why");
  }
  HttpResponse response = HttpResponse::Error(503, "Unavailable", MessageOf(error));
  response.retry_after = absl::Seconds(1);
  return response;
}

}  // namespace

HttpResponse ServeRoutes::Route(const HttpRequest& request) {
  struct Endpoint {
    std::string_view path;
    const char* method;
    HttpResponse (ServeRoutes::*handle)(const HttpRequest&);
  };
  static constexpr std::array<Endpoint, 6> kEndpoints = {{
      {"/v1/predict", "POST", &ServeRoutes::Predict},
      {"/v1/model", "GET", &ServeRoutes::GetModel},
      {"/healthz", "GET", &ServeRoutes::GetHealth},
      {"/readyz", "GET", &ServeRoutes::GetReadiness},
      {"/metrics", "GET", &ServeRoutes::GetMetrics},
      {"/openapi.json", "GET", &ServeRoutes::GetOpenApi},
  }};
  const auto* endpoint = std::ranges::find(kEndpoints, request.path, &Endpoint::path);
  if (endpoint == kEndpoints.end()) {
    return HttpResponse::Error(404, "NotFound",
                               "there is no " + Quoted(request.path) +
                                   "; POST records to /v1/predict, or see /openapi.json");
  }
  if (request.method != endpoint->method) return HttpResponse::Only(endpoint->method, request);
  return (this->*endpoint->handle)(request);
}

void ServeRoutes::Serve(std::shared_ptr<ServedModel> model) {
  std::shared_ptr<ServedModel> other = std::move(model);
  {
    const MutexLock lock(mutex_);
    model_.swap(other);
  }
  // Freeing a large model takes long enough for a client to notice.
  while (other.use_count() > 1) Pause(absl::Milliseconds(1), {});
}

std::shared_ptr<ServedModel> ServeRoutes::Current() const {
  const MutexLock lock(mutex_);
  return model_;
}

HttpResponse ServeRoutes::Predict(const HttpRequest& request) {
  const absl::Time began = Now();
  const std::shared_ptr<ServedModel> model = Current();
  absl::StatusOr<Responder::Answer> answer = model ? model->Respond(request.body) : NoModel();
  HttpResponse response =
      answer.ok() ? HttpResponse{.body = std::move(answer->json)} : Refusal(answer.status());
  metrics_.OnPrediction(response.status, answer.ok() ? answer->records : 0, Now() - began);
  if (answer.ok()) metrics_.OnIds(answer->ids);
  return response;
}

HttpResponse ServeRoutes::GetModel(const HttpRequest& /*request*/) {
  const std::shared_ptr<ServedModel> model = Current();
  return model ? HttpResponse{.body = model->Describe()} : Refusal(NoModel());
}

HttpResponse ServeRoutes::GetHealth(const HttpRequest& /*request*/) {
  return {.body = "ok\n", .content_type = "text/plain"};
}

HttpResponse ServeRoutes::GetReadiness(const HttpRequest& request) {
  if (leaving_) return Refusal(absl::UnavailableError("the server is shutting down"));
  return HasModel() ? GetHealth(request) : Refusal(NoModel());
}

HttpResponse ServeRoutes::GetMetrics(const HttpRequest& /*request*/) { return metrics_.Scrape(); }

HttpResponse ServeRoutes::GetOpenApi(const HttpRequest& /*request*/) {
  const std::shared_ptr<ServedModel> model = Current();
  return {.body = DescribeServeApi(model ? &model->saved() : nullptr)};
}

}  // namespace shoal

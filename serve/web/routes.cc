#include "serve/web/routes.h"

#include <array>

#include <nlohmann/json.hpp>
#include "absl/strings/str_split.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "serve/web/open_inference.h"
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

// A path in which * stands for /v2/models/NAME, with any /versions/VERSION after that.
struct Target {
  explicit Target(const std::string& path) : route(path) {
    const std::vector<std::string> parts = absl::StrSplit(path, '/');
    if (!path.starts_with("/v2/models/")) return;
    name = parts[3];
    size_t next = 4;
    if (parts.size() > 5 && parts[4] == "versions") {
      version = parts[5];
      next = 6;
    }
    for (route = "*"; next < parts.size(); ++next) route += "/" + parts[next];
  }

  std::string route;
  std::string name;
  std::string version;
};

}  // namespace

HttpResponse ServeRoutes::Route(const HttpRequest& request) {
  HttpResponse response = Dispatch(request);
  // In the Open Inference Protocol an error is only its message.
  if (response.status >= 400 && request.path.starts_with("/v2"))
    response.body = Dump({{"error", response.ErrorMessage()}}) + "\n";
  return response;
}

HttpResponse ServeRoutes::Dispatch(const HttpRequest& request) {
  using enum Responder::Ask;
  struct Endpoint {
    std::string_view route;
    const char* method;
    Use use;
    HttpResponse (ServeRoutes::*handle)(const HttpRequest&);
  };
  static constexpr auto kEndpoints = std::to_array<Endpoint>({
      {"/v1/predict", "POST", Use::kRead, &ServeRoutes::Answer<kPredict>},
      {"/v1/rank", "POST", Use::kRead, &ServeRoutes::Answer<kRank>},
      {"/v1/retrieve", "POST", Use::kRead, &ServeRoutes::Answer<kRetrieve>},
      {"/v1/model", "GET", Use::kRead, &ServeRoutes::GetModel},
      {"/healthz", "GET", Use::kNone, &ServeRoutes::GetHealth},
      {"/readyz", "GET", Use::kNone, &ServeRoutes::GetReadiness},
      {"/metrics", "GET", Use::kRead, &ServeRoutes::GetMetrics},
      {"/openapi.json", "GET", Use::kRead, &ServeRoutes::GetOpenApi},
      {"/v2", "GET", Use::kRead, &ServeRoutes::GetInferenceServer},
      {"/v2/health/live", "GET", Use::kNone, &ServeRoutes::GetInferenceLiveness},
      {"/v2/health/ready", "GET", Use::kNone, &ServeRoutes::GetInferenceReadiness},
      {"*", "GET", Use::kRead, &ServeRoutes::GetInferenceModel},
      {"*/ready", "GET", Use::kRead, &ServeRoutes::GetInferenceReadiness},
      {"*/infer", "POST", Use::kRead, &ServeRoutes::Answer<kInfer>},
  });
  const Target target(request.path);
  const auto* endpoint = std::ranges::find(kEndpoints, target.route, &Endpoint::route);
  const bool is_known = endpoint != kEndpoints.end();
  const Use use = is_known ? endpoint->use : Use::kNone;
  if (request.is_exposed && use != Use::kNone)
    return HttpResponse::Error(426, "UpgradeRequired", "this server speaks TLS; use https");
  if (std::optional<HttpResponse> refusal = access_.Refusal(request, use)) return *refusal;
  if (!is_known) {
    return HttpResponse::Error(404, "NotFound",
                               "there is no " + Quoted(request.path) +
                                   "; POST records to /v1/predict, or see /openapi.json");
  }
  if (request.method != endpoint->method) return HttpResponse::Only(endpoint->method, request);
  if (target.route.starts_with('*')) {
    if (auto refusal = RefuseOtherModel(target.name, target.version)) return *refusal;
  }
  return (this->*endpoint->handle)(request);
}

std::string ServeRoutes::NameOf(const ServedModel& model) const {
  return name_.empty() ? model.saved().commit_record().job().metadata().name() : name_;
}

std::optional<HttpResponse> ServeRoutes::RefuseOtherModel(std::string_view name,
                                                          std::string_view version) const {
  const std::shared_ptr<ServedModel> model = Current();
  if (!model) return Refusal(NoModel());
  const std::string served = std::to_string(VersionOf(model->weights()->facts().checkpoint));
  if (name == NameOf(*model) && (version.empty() || version == served)) return std::nullopt;
  return HttpResponse::Error(
      404, "NotFound",
      absl::StrFormat("this server has only the model %s, in version %s", NameOf(*model), served));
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

template <Responder::Ask kAsk>
HttpResponse ServeRoutes::Answer(const HttpRequest& request) {
  const absl::Time began = Now();
  const std::shared_ptr<ServedModel> model = Current();
  absl::StatusOr<Responder::Answer> answer =
      model ? model->Respond(kAsk, request.body, NameOf(*model)) : NoModel();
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

HttpResponse ServeRoutes::GetMetrics(const HttpRequest& /*request*/) {
  if (const std::shared_ptr<ServedModel> model = Current())
    metrics_.SetLooseCandidates(model->CountLooseCandidates());
  return metrics_.Scrape();
}

HttpResponse ServeRoutes::GetOpenApi(const HttpRequest& /*request*/) {
  const std::shared_ptr<ServedModel> model = Current();
  return {.body = DescribeServeApi(model ? &model->saved() : nullptr)};
}

HttpResponse ServeRoutes::GetInferenceServer(const HttpRequest& /*request*/) {
  return {.body = DescribeInferenceServer()};
}

HttpResponse ServeRoutes::GetInferenceModel(const HttpRequest& /*request*/) {
  const std::shared_ptr<ServedModel> model = Current();
  const int64_t version = VersionOf(model->weights()->facts().checkpoint);
  return {.body = DescribeInferenceModel(NameOf(*model), version, model->saved())};
}

HttpResponse ServeRoutes::GetInferenceLiveness(const HttpRequest& /*request*/) {
  return {.body = "{\"live\":true}\n"};
}

HttpResponse ServeRoutes::GetInferenceReadiness(const HttpRequest& request) {
  HttpResponse response = GetReadiness(request);
  if (response.status != 200) return response;
  return {.body = Dump({{"name", NameOf(*Current())}, {"ready", true}}) + "\n"};
}

}  // namespace shoal

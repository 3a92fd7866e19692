#pragma once

#include <atomic>
#include <memory>
#include <string>

#include "lib/base/mutex.h"
#include "lib/net/access.h"
#include "serve/web/metrics.h"
#include "serve/web/served_model.h"

namespace shoal {

// What `shoal serve` answers, with whichever model it was given last. Thread-safe.
class ServeRoutes {
 public:
  // `name` is the model's in the Open Inference Protocol, or is empty for that of its job.
  ServeRoutes(Access access, std::string name)
      : access_(std::move(access)), name_(std::move(name)) {}

  HttpResponse Route(const HttpRequest& request);

  // Returns once no request uses the model before it, which this thread has then freed.
  void Serve(std::shared_ptr<ServedModel> model);
  bool HasModel() const { return Current() != nullptr; }

  // Fails the readiness probe from now on.
  void Leave() { leaving_ = true; }

  ServeMetrics& metrics() { return metrics_; }

 private:
  std::shared_ptr<ServedModel> Current() const;
  HttpResponse Dispatch(const HttpRequest& request);
  std::string NameOf(const ServedModel& model) const;
  std::optional<HttpResponse> RefuseOtherModel(std::string_view name,
                                               std::string_view version) const;

  template <Responder::Ask kAsk>
  HttpResponse Answer(const HttpRequest& request);
  HttpResponse GetModel(const HttpRequest& request);
  HttpResponse GetHealth(const HttpRequest& request);
  HttpResponse GetReadiness(const HttpRequest& request);
  HttpResponse GetMetrics(const HttpRequest& request);
  HttpResponse GetOpenApi(const HttpRequest& request);
  HttpResponse GetInferenceServer(const HttpRequest& request);
  HttpResponse GetInferenceModel(const HttpRequest& request);
  HttpResponse GetInferenceLiveness(const HttpRequest& request);
  HttpResponse GetInferenceReadiness(const HttpRequest& request);

  const Access access_;
  const std::string name_;
  ServeMetrics metrics_;
  std::atomic<bool> leaving_ = false;
  mutable Mutex mutex_;
  std::shared_ptr<ServedModel> model_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace shoal

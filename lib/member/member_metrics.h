#pragma once

#include <memory>
#include <optional>
#include <string>

#include "lib/base/mutex.h"
#include "lib/net/http.h"
#include "proto/control.pb.h"

namespace shoal {

// Serves a member's newest report as /metrics, if kMetricsVariable says where. A job does not need
// them, so an address that cannot be had draws only a warning. Thread-safe.
class MemberMetrics {
 public:
  explicit MemberMetrics(std::string token);

  // Empty if it serves none.
  std::string address() const { return server_ ? server_->address().ToString() : ""; }

  // Until this, it is not known who may read, and so nobody may.
  void OnSetup(const pb::Setup& setup);
  void OnReport(pb::Report report);

 private:
  absl::Status Listen(const std::string& address);
  HttpResponse Route(const HttpRequest& request, const Address& listen);

  const std::string token_;
  Mutex mutex_;
  std::optional<bool> needs_token_ ABSL_GUARDED_BY(mutex_);
  pb::Report report_ ABSL_GUARDED_BY(mutex_);
  std::unique_ptr<HttpServer> server_;
};

}  // namespace shoal

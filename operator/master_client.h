#pragma once

#include <memory>
#include <string>

#include "lib/net/http.h"
#include "proto/spec.pb.h"
#include "proto/status.pb.h"

namespace shoal {

// The reconciler's line to a master.
class MasterClient {
 public:
  // With an `authority`, in PEM, the line is TLS.
  static absl::StatusOr<MasterClient> Create(const Address& rest, const std::string& token,
                                             const pb::JobSpec& spec,
                                             const std::string& authority = "");

  // Waits a second at most. UNAUTHENTICATED if the master has another token or authority.
  absl::StatusOr<pb::SupervisionReply> Supervise(const pb::Supervision& supervision);

 private:
  MasterClient(std::unique_ptr<HttpClient> http, std::string token)
      : http_(std::move(http)), token_(std::move(token)) {}

  std::unique_ptr<HttpClient> http_;
  std::string token_;
};

}  // namespace shoal

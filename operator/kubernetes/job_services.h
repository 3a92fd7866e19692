#pragma once

#include <optional>
#include <string>

#include "lib/net/certificates.h"
#include "operator/kubernetes/client/api.h"
#include "operator/kubernetes/client/events.h"
#include "operator/kubernetes/shoal_job.h"

namespace shoal::kubernetes {

// What a job has beside its pods: the Secrets of its token and certificates, the master's Service,
// the ps' disruption budget, and its network policy.
class JobServices {
 public:
  JobServices(Api& api, Events& events) : api_(api), events_(events) {}

  // Creates what is missing, and replaces what an earlier job of the same name has left. It looks
  // once a minute, and at once after an error, an edit or a change in `fewest_ps`, which is
  // how many ps evictions must leave.
  absl::Status Ensure(const ShoalJob& job, int fewest_ps, absl::Time now);

  // Empty until Ensure() has found them.
  const std::string& token() const { return token_; }
  const std::string& authority() const { return authority_; }  // Under mutual TLS, in PEM.
  const std::string& master_host() const { return master_host_; }

 private:
  absl::StatusOr<Json> EnsureObject(const ShoalJob& job, const Resource& resource,
                                    const Json& wanted);
  absl::Status EnsureToken(const ShoalJob& job);
  absl::Status EnsureCertificates(const ShoalJob& job);
  absl::Status CheckGivenCertificates(const ShoalJob& job);
  absl::Status EnsurePolicy(const ShoalJob& job);
  absl::Status EnsureService(const ShoalJob& job);
  absl::Status EnsureBudget(const ShoalJob& job, int fewest);

  Api& api_;
  Events& events_;
  std::string token_;
  std::optional<Certificates> certificates_;
  std::string authority_;
  std::string master_host_;
  int fewest_ps_ = 0;
  int64_t generation_ = 0;
  absl::Time checked_at_ = absl::InfinitePast();
};

}  // namespace shoal::kubernetes

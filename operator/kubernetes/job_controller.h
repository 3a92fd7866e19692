#pragma once

#include <optional>
#include <string>

#include "operator/kubernetes/client/cache.h"
#include "operator/kubernetes/job_pods.h"
#include "operator/kubernetes/job_record.h"
#include "operator/kubernetes/job_services.h"
#include "operator/kubernetes/output_claims.h"
#include "operator/master_client.h"

namespace shoal::kubernetes {

// Connects one ShoalJob to a Reconciler, and that to pods and to the master. For one thread at a
// time. All that it must not forget is in the job's status, so it can be dropped at any moment.
class JobController {
 public:
  JobController(Api& api, OutputClaims& claims, std::string default_image, const Json& object);

  const std::string& uid() const { return job_.uid(); }

  // Returns when the next pass is due, unless the job or one of its pods changes first.
  absl::Time Pass(Cache::View view, absl::Time now);

 private:
  // These return how long until they have more to do.
  absl::Duration Advance(absl::Time now);
  absl::Duration Publish(absl::Time now);
  absl::Duration Expire(absl::Time now);

  void Adopt(const Json& object);
  void ClaimOutput();
  absl::Status CheckOutput() const;
  std::optional<pb::SupervisionReply> AskMaster(absl::Time now);
  bool WriteToSpec(const pb::SupervisionReply& scale_request);
  // Returns whether all is done.
  bool CarryOut(const std::vector<Action>& actions, const absl::Status& services, absl::Time now);
  absl::Status Start(const Action& action, absl::Time now);
  absl::Status Remove(const Action& action, absl::Time now);
  std::optional<PendingCause> FindPendingCause(absl::Time now) const;

  Api& api_;
  OutputClaims& claims_;
  const std::string default_image_;
  ShoalJob job_;
  absl::StatusOr<std::string> output_;  // Where `job_` puts it.
  Events events_;
  JobRecord record_;
  JobServices services_;
  JobPods pods_;
  std::optional<Reconciler> run_;

  std::optional<MasterClient> master_;
  std::string master_key_;  // What `master_` was made for.
  absl::Status master_silence_;
  absl::Time master_silent_since_ = absl::InfiniteFuture();

  Json published_;
  absl::Time published_at_ = absl::InfinitePast();
};

}  // namespace shoal::kubernetes

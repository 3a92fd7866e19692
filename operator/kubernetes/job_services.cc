#include "operator/kubernetes/job_services.h"

#include "absl/strings/escaping.h"
#include "lib/core/status.h"
#include "lib/net/token.h"

namespace shoal::kubernetes {

absl::Status JobServices::Ensure(const ShoalJob& job, absl::Time now) {
  if (job.generation() == generation_ && now < checked_at_ + absl::Minutes(1))
    return absl::OkStatus();
  SHOAL_RETURN_IF_ERROR(EnsureSecret(job));
  SHOAL_RETURN_IF_ERROR(EnsureService(job));
  // The job is better off running without it than not at all.
  if (const absl::Status budget = EnsureBudget(job); !budget.ok())
    events_.Warn("FailedBudget", "cannot keep the disruption budget: " + MessageOf(budget));
  generation_ = job.generation();
  checked_at_ = now;
  return absl::OkStatus();
}

absl::StatusOr<Json> JobServices::EnsureObject(const ShoalJob& job, const Resource& resource,
                                               const Json& wanted) {
  const ObjectName name = ObjectName::Of(wanted);
  absl::StatusOr<Json> found = api_.Get(resource.PathOf(name));
  if (absl::IsNotFound(found.status())) return api_.Create(resource, wanted);
  if (!found.ok() || OwnerUidOf(*found) == job.uid()) return found;
  const Json& labels = At(*found, "metadata", "labels");
  if (At(labels, kJobLabel) != job.name().name || !labels.contains(kJobUidLabel)) {
    return Error(absl::StatusCode::kAlreadyExists,
                 "%s/%s exists and is not this job's; delete it, or give the job another name",
                 resource.plural, name.name);
  }
  SHOAL_RETURN_IF_ERROR(api_.Delete(resource.PathOf(name), TextAt(*found, "metadata", "uid")));
  return api_.Create(resource, wanted);
}

absl::Status JobServices::EnsureSecret(const ShoalJob& job) {
  // If it was deleted, running pods still have the old one.
  const std::string token = token_.empty() ? NewToken() : token_;
  // Not immutable, or a kubelet would go on handing out that of an earlier job of the same name.
  const Json wanted = {{"metadata", job.MetadataOfPart("token")},
                       {"stringData", {{"token", token}}}};
  SHOAL_ASSIGN_OR_RETURN(const Json secret, EnsureObject(job, kSecrets, wanted));
  absl::Base64Unescape(TextAt(secret, "data", "token"), &token_);
  return absl::OkStatus();
}

absl::Status JobServices::EnsureService(const ShoalJob& job) {
  const Json ports = {{{"name", "http"}, {"port", kRestPort}},
                      {{"name", "grpc"}, {"port", kRpcPort}}};
  // Members retry by themselves, and a leaving ps needs a master that is leaving too.
  Json wanted = {{"metadata", job.MetadataOfPart("master")},
                 {"spec",
                  {{"selector", job.Selector("master")},
                   {"ports", ports},
                   {"publishNotReadyAddresses", true}}}};
  // If it was deleted, running pods still have the old address.
  if (!master_host_.empty()) wanted["spec"]["clusterIP"] = master_host_;
  const absl::StatusOr<Json> service = EnsureObject(job, kServices, wanted);
  if (absl::IsInvalidArgument(service.status())) master_host_.clear();  // Another has it by now.
  if (!service.ok()) return service.status();
  master_host_ = TextAt(*service, "spec", "clusterIP");
  return absl::OkStatus();
}

// One ps at a time. With `maxUnavailable`, Kubernetes would count by the job's scale, which is the
// number of workers.
absl::Status JobServices::EnsureBudget(const ShoalJob& job) {
  const int fewest = job.settings().spec().ps().replicas() - 1;
  const Json wanted = {{"metadata", job.MetadataOfPart("ps")},
                       {"spec",
                        {{"selector", {{"matchLabels", job.Selector("ps")}}},
                         {"minAvailable", fewest},
                         {"unhealthyPodEvictionPolicy", "AlwaysAllow"}}}};
  SHOAL_ASSIGN_OR_RETURN(const Json budget, EnsureObject(job, kBudgets, wanted));
  if (At(budget, "spec", "minAvailable") == fewest) return absl::OkStatus();
  return api_.Patch(kBudgets.PathOf(job.NameOfPart("ps")), {{"spec", {{"minAvailable", fewest}}}})
      .status();
}

}  // namespace shoal::kubernetes

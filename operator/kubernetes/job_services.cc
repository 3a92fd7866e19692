#include "operator/kubernetes/job_services.h"

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "lib/base/status.h"
#include "lib/net/token.h"

namespace shoal::kubernetes {
namespace {

// The chart's, which closes the ports of a namespace's jobs.
constexpr const char* kNamespacePolicy = "shoal-jobs";

Certificates CertificatesIn(const Json& secret) {
  Certificates certificates;
  for (const auto& [name, text] : kCertificateFiles)
    absl::Base64Unescape(TextAt(secret, "data", name), &(certificates.*text));
  return certificates;
}

}  // namespace

absl::Status JobServices::Ensure(const ShoalJob& job, int fewest_ps, absl::Time now) {
  if (job.generation() == generation_ && fewest_ps == fewest_ps_ &&
      now < checked_at_ + absl::Minutes(1))
    return absl::OkStatus();
  SHOAL_RETURN_IF_ERROR(EnsureToken(job));
  SHOAL_RETURN_IF_ERROR(EnsureService(job));
  SHOAL_RETURN_IF_ERROR(EnsurePolicy(job));
  if (const pb::SecuritySpec& security = job.settings().spec().security(); security.mutual_tls()) {
    SHOAL_RETURN_IF_ERROR(security.tls_secret().empty() ? EnsureCertificates(job)
                                                        : CheckGivenCertificates(job));
  }
  // The job is better off running without it than not at all.
  if (const absl::Status budget = EnsureBudget(job, fewest_ps); !budget.ok())
    events_.Warn("FailedBudget", "cannot keep the disruption budget: " + MessageOf(budget));
  generation_ = job.generation();
  fewest_ps_ = fewest_ps;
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

absl::Status JobServices::EnsureToken(const ShoalJob& job) {
  // If it was deleted, running pods still have the old one.
  const std::string token = token_.empty() ? NewToken() : token_;
  // Not immutable, or a kubelet would go on handing out that of an earlier job of the same name.
  const Json wanted = {{"metadata", job.MetadataOfPart("token")},
                       {"stringData", {{"token", token}}}};
  SHOAL_ASSIGN_OR_RETURN(const Json secret, EnsureObject(job, kSecrets, wanted));
  absl::Base64Unescape(TextAt(secret, "data", "token"), &token_);
  return absl::OkStatus();
}

absl::Status JobServices::EnsureCertificates(const ShoalJob& job) {
  // If it was deleted, running pods still have the old ones.
  if (!certificates_) certificates_ = Certificates::Make();
  Json wanted = {{"metadata", job.MetadataOfPart("tls")}, {"type", "kubernetes.io/tls"}};
  for (const auto& [name, text] : kCertificateFiles)
    wanted["stringData"][name] = (*certificates_).*text;
  SHOAL_ASSIGN_OR_RETURN(const Json secret, EnsureObject(job, kSecrets, wanted));
  certificates_ = CertificatesIn(secret);
  authority_ = certificates_->authority;
  return absl::OkStatus();
}

// A fault holds back new pods and does not fail the job, since the Secret may be yet to be issued.
absl::Status JobServices::CheckGivenCertificates(const ShoalJob& job) {
  const absl::StatusOr<Json> secret = api_.Get(kSecrets.PathOf(job.TlsSecret()));
  if (!secret.ok() && !absl::IsNotFound(secret.status())) return secret.status();
  const absl::Status usable =
      secret.ok() ? CertificatesIn(*secret).Check()
                  : Invalid("it does not exist; create it with ca.crt, tls.crt and tls.key");
  if (usable.ok()) {
    // A running master still has its certificate from before a renewal.
    const std::string given = CertificatesIn(*secret).authority;
    if (!absl::StrContains(authority_, given)) authority_ += given + "\n";
    return absl::OkStatus();
  }
  return Error(absl::StatusCode::kFailedPrecondition, "spec.security.tlsSecret: the Secret %s: %s",
               job.TlsSecret().name, usable.message());
}

// Lets the job's pods reach each other, which no policy for a whole namespace can say.
absl::Status JobServices::EnsurePolicy(const ShoalJob& job) {
  const absl::Status closed =
      api_.Get(kNetworkPolicies.PathOf({job.name().space, kNamespacePolicy})).status();
  // A role that was not made by the chart may have no rights to policies.
  if (absl::IsNotFound(closed) || absl::IsPermissionDenied(closed)) return absl::OkStatus();
  SHOAL_RETURN_IF_ERROR(closed);
  Json own;
  own["podSelector"]["matchLabels"][kJobUidLabel] = job.uid();
  Json wanted = {{"metadata", job.MetadataOfPart("pods")}, {"spec", own}};
  wanted["spec"]["ingress"][0]["from"][0] = own;
  return EnsureObject(job, kNetworkPolicies, wanted).status();
}

absl::Status JobServices::EnsureService(const ShoalJob& job) {
  Json ports = {{{"name", "http"}, {"port", kRestPort}}, {{"name", "grpc"}, {"port", kRpcPort}}};
  // A service mesh would go by the names, and take the job's own TLS for bad HTTP.
  if (job.settings().spec().security().mutual_tls()) {
    for (Json& port : ports) port["appProtocol"] = "tcp";
  }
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

// With `maxUnavailable`, Kubernetes would count by the job's scale, which is the number of workers.
absl::Status JobServices::EnsureBudget(const ShoalJob& job, int fewest) {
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

#include "operator/kubernetes/client/election.h"

#include "lib/base/status.h"

namespace shoal::kubernetes {

absl::Status Election::Campaign(absl::Time now) {
  absl::StatusOr<Json> lease = api_.Get(kLeases.PathOf(lease_));
  const bool exists = !absl::IsNotFound(lease.status());
  if (!exists) lease = Json{{"metadata", {{"namespace", lease_.space}, {"name", lease_.name}}}};
  SHOAL_RETURN_IF_ERROR(lease.status());
  if (At(*lease, "spec") != At(seen_, "spec")) seen_since_ = now + kRound;  // By then it had come.
  seen_ = *lease;

  const std::string holder = TextAt(*lease, "spec", "holderIdentity");
  const std::string time = absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", now, absl::UTCTimeZone());
  Json& spec = (*lease)["spec"];
  if (holder != candidate_) {
    term_ends_ = absl::InfinitePast();
    if (!holder.empty() && now < seen_since_ + kLease) return absl::OkStatus();
    spec["holderIdentity"] = candidate_;
    spec["acquireTime"] = time;
    spec["leaseTransitions"] = NumberAt(spec, "leaseTransitions") + 1;
  }
  spec["renewTime"] = time;
  spec["leaseDurationSeconds"] = absl::ToInt64Seconds(kLease);
  // The version that came with it makes sure that only one candidate's write succeeds.
  lease = exists ? api_.Replace(kLeases, *lease) : api_.Create(kLeases, *lease);
  if (absl::IsAborted(lease.status()) || absl::IsAlreadyExists(lease.status()))
    return absl::OkStatus();
  SHOAL_ASSIGN_OR_RETURN(seen_, std::move(lease));
  term_ends_ = now + kTerm;
  return absl::OkStatus();
}

void Election::Resign() {
  term_ends_ = absl::InfinitePast();
  if (TextAt(seen_, "spec", "holderIdentity") != candidate_) return;
  seen_["spec"]["holderIdentity"] = "";
  api_.Replace(kLeases, seen_).IgnoreError();  // At worst it runs out.
}

}  // namespace shoal::kubernetes

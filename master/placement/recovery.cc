// Placement's way with orphans: they are adopted where a ps claims them, and otherwise restored.
#include <algorithm>
#include <map>
#include <numeric>

#include "lib/base/text.h"
#include "lib/checkpoint/milestones.h"
#include "master/placement/placement.h"

namespace shoal {
namespace {

std::string DescribeCheckpoint(const pb::CommitRecord& commit_record) {
  if (!commit_record.has_checkpoint()) return "the initial state";
  return absl::StrFormat("checkpoint %d, at version %d", commit_record.checkpoint().number(),
                         VersionOf(commit_record.checkpoint()));
}

// Whether a ps that has yet to find a new master might have the better copy, or the second.
bool MayBeBettered(const Claim& claim) {
  return claim.copy != nullptr && (claim.is_followers() || claim.lacks_a_follower);
}

}  // namespace

void Placement::AdoptOrphans(const Context& context, Outcome& outcome) {
  std::vector<Claim> claims = ClaimsToOrphans(context);
  if (context.now < claims_until_ && std::ranges::any_of(claims, MayBeBettered)) return;
  std::vector<int> unclaimed;
  for (int id = 0; id < std::ssize(slots_); ++id) {
    if (slots_[id].owner == 0 && claims[id].copy == nullptr) unclaimed.push_back(id);
  }
  const bool rolls_back = MustRollBack(context, claims, !unclaimed.empty(), outcome);
  if ((rolls_back || !unclaimed.empty()) && !IsTimeToRestore(context)) return;
  if (rolls_back) {
    DiscardAll();
    unclaimed.resize(slots_.size());
    std::iota(unclaimed.begin(), unclaimed.end(), 0);
    committed_version_ = context.commit_record.checkpoint().version();
  } else {
    Adopt(context, std::move(claims));
  }
  Restore(context, unclaimed);
  OnUpset();
  orphaned_at_.reset();
  is_inherited_ = false;
  outcome.voids_assignments = true;
  outcome.rolled_back = rolls_back;
}

std::vector<Claim> Placement::ClaimsToOrphans(const Context& context) const {
  std::vector<Claim> claims(slots_.size());
  for (int id = 0; id < std::ssize(slots_); ++id) {
    if (slots_[id].owner != 0) continue;
    claims[id] = BestClaim(
        context.ps, id,
        {.oldest_ownership = slots_[id].oldest_ownership,
         .lowest_version = SnapshotOf(context.commit_record, id).version(),
         .highest_version = context.policy.highest_version,
         .lowest_sequence = context.policy.lowest_sequence,
         // Until a ps has heard of this master, it may follow more entries of an earlier one.
         .incarnation = context.policy.has_journal ? context.commit_record.incarnation() : 0});
  }
  return claims;
}

bool Placement::MustRollBack(const Context& context, const std::vector<Claim>& claims,
                             bool any_unclaimed, Outcome& outcome) {
  const Policy& policy = context.policy;
  if (policy.has_journal && any_unclaimed) return true;
  if (policy.is_sync && (any_unclaimed || !AgreeOnStep(claims))) return true;
  if (!policy.has_journal || !is_inherited_) return false;
  outcome.journal =
      InheritJournal(context.ps, claims, context.commit_record.checkpoint().journal());
  return !outcome.journal;
}

// Whether every partition is at one version, or a fully staged step before it.
bool Placement::AgreeOnStep(const std::vector<Claim>& claims) {
  int64_t highest = committed_version_;
  int64_t reachable = INT64_MAX;
  for (size_t id = 0; id < slots_.size(); ++id) {
    const Reported* copy = claims[id].copy;
    if (copy == nullptr && slots_[id].order.has_keep())
      continue;  // It can reach what is committed.
    if (copy == nullptr && !slots_[id].confirmed) return false;
    const int64_t version = copy != nullptr ? copy->version() : slots_[id].version;
    const bool staged = copy != nullptr ? copy->staged() : slots_[id].staged;
    highest = std::max(highest, version);
    reachable = std::min(reachable, version + (staged ? 1 : 0));
  }
  if (reachable < highest) return false;
  committed_version_ = highest;
  return true;
}

bool Placement::IsTimeToRestore(const Context& context) {
  const int staying = CountStaying(context.ps);
  if (staying == 0) without_ps_at_ = context.now;
  // An image may take long to pull, and then the first ps is no sign that the rest will not come.
  const absl::Time since =
      context.needs_every_ps ? std::max(*orphaned_at_, without_ps_at_) : *orphaned_at_;
  const auto has_yet_to_claim = [&](const auto& ps) {
    const int64_t obeyed = ps.second.report.incarnation();
    return 0 < obeyed && obeyed < context.commit_record.incarnation();
  };
  const bool expects_more =
      staying < context.desired_ps || std::ranges::any_of(context.ps, has_yet_to_claim);
  return staying > 0 && context.now >= not_before_ &&
         (!expects_more || context.now >= since + PatienceForPs(context));
}

void Placement::Adopt(const Context& context, std::vector<Claim> claims) {
  int of_followers = 0;
  for (size_t id = 0; id < slots_.size(); ++id) {
    Claim& claim = claims[id];
    if (claim.copy == nullptr) continue;
    PlacedPartition& slot = slots_[id];
    slot.GiveTo(claim.ps, serials_);
    slot.order.set_keep(claim.copy->ownership());
    slot.oldest_ownership = claim.ownership();
    slot.followers = std::move(claim.followers);
    if (claim.is_followers()) ++of_followers;
  }
  if (of_followers > 0) TellOfTakeOver(of_followers, context.now);
}

void Placement::Restore(const Context& context, const std::vector<int>& partitions) {
  for (const int id : partitions) {
    PlacedPartition& slot = slots_[id];
    slot.GiveTo(Emptiest(context.ps), serials_);
    slot.oldest_ownership = slot.order.ownership();
    *slot.order.mutable_restore() = SnapshotOf(context.commit_record, id);
  }
  const bool is_first_start = context.commit_record.incarnation() == 1 && routes_.revision() == 0;
  // During an outage each try would tell of it again.
  if (partitions.empty() || is_first_start || !obstacle_.empty()) return;
  if (context.policy.is_sync || context.policy.has_journal) {
    events_.Add(context.now, pb::Event::RolledBack, "all partitions return to %s",
                DescribeCheckpoint(context.commit_record));
  } else {
    events_.Add(context.now, pb::Event::Restored, "restoring %s from %s",
                Counted(std::ssize(partitions), "partition"),
                DescribeCheckpoint(context.commit_record));
  }
}

// Some ps must be staying.
MemberId Placement::Emptiest(const Members& ps) const {
  std::map<MemberId, int> counts;
  for (const auto& [id, member] : ps) {
    if (member.staying()) counts[id] = 0;
  }
  for (const PlacedPartition& slot : slots_) {
    if (const auto count = counts.find(slot.owner); count != counts.end()) ++count->second;
  }
  return std::ranges::min_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

}  // namespace shoal

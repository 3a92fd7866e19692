#include "master/placement/placement.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "lib/base/text.h"
#include "lib/checkpoint/milestones.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

using Reported = pb::PsReport::Partition;

// Every batch needs every partition, so training only advances between moves.
constexpr absl::Duration kPauseAfterMove = absl::Milliseconds(25);
constexpr absl::Duration kPauseAfterFailedLoad = absl::Seconds(1);
constexpr int kMostFailedRestores = 5;

const Reported* FindCopy(const Member& ps, int partition) {
  const auto& all = ps.report.ps().partitions();
  const auto found = std::ranges::lower_bound(all, partition, {}, &Reported::id);
  return found != all.end() && found->id() == partition ? &*found : nullptr;
}

const Reported* FindCopy(const Member& ps, const pb::PsOrders::Partition& order) {
  const Reported* copy = FindCopy(ps, order.id());
  return copy != nullptr && copy->ownership() == order.ownership() ? copy : nullptr;
}

bool IsWhole(const Reported& copy) {
  return copy.state() == Reported::SERVING || copy.state() == Reported::FROZEN;
}

const pb::Snapshot& SnapshotOf(const pb::CommitRecord& commit_record, int partition) {
  return commit_record.has_checkpoint() ? commit_record.checkpoint().snapshots(partition)
                                        : pb::Snapshot::default_instance();
}

std::string DescribeCheckpoint(const pb::CommitRecord& commit_record) {
  if (!commit_record.has_checkpoint()) return "the initial state";
  return absl::StrFormat("checkpoint %d, at version %d", commit_record.checkpoint().number(),
                         VersionOf(commit_record.checkpoint()));
}

}  // namespace

Placement::Placement(const pb::CommitRecord& commit_record, SerialSource& serials, EventLog& events,
                     absl::Time claims_until)
    : grace_(std::min(LeaseOf(commit_record.job().spec()), absl::Seconds(2))),
      serials_(serials),
      events_(events),
      slots_(commit_record.job().spec().ps().partitions()),
      revision_(serials.Next()),
      not_before_(claims_until) {
  for (int id = 0; id < std::ssize(slots_); ++id) {
    slots_[id].order.set_id(id);
    slots_[id].order.set_ownership(SnapshotOf(commit_record, id).ownership());
  }
}

Placement::Outcome Placement::Update(const Context& context) {
  Outcome outcome;
  Observe(context, outcome);
  FollowMove(context);
  if (std::ranges::count(slots_, MemberId{0}, &Slot::owner) > 0) {
    if (!orphaned_at_) orphaned_at_ = context.now;
    if (context.may_restore && !outcome.damage) AdoptOrphans(context, outcome);
  }
  PublishRoutes(context.ps);
  if (settled()) {
    failed_restores_ = 0;
    obstacle_.clear();
    if (context.may_move) Rebalance(context);
  }
  return outcome;
}

void Placement::Observe(const Context& context, Outcome& outcome) {
  for (Slot& slot : slots_) {
    if (slot.owner == 0) continue;
    const auto owner = context.ps.find(slot.owner);
    if (owner == context.ps.end() || owner->second.dismissed) {
      Orphan(slot);
      continue;
    }
    const Reported* copy = FindCopy(owner->second, slot.order);
    if (copy == nullptr || copy->state() == Reported::LOADING) continue;
    if (copy->state() == Reported::DAMAGED) {
      outcome.damage = copy->error();
    } else if (copy->state() == Reported::DELAYED) {
      if (context.now >= not_before_) not_before_ = context.now + kPauseAfterFailedLoad;
      obstacle_ = copy->error();
      Orphan(slot);
    } else if (copy->state() == Reported::FAILED) {
      if (context.now >= not_before_) {
        events_.Add(context.now, pb::Event::Warning, "%s cannot take partition %d: %s",
                    owner->second.name(), copy->id(), copy->error());
        if (++failed_restores_ >= kMostFailedRestores) outcome.failure = copy->error();
        not_before_ = context.now + kPauseAfterFailedLoad;
      }
      Orphan(slot);
    } else {
      if (!slot.confirmed) revision_ = serials_.Next();
      slot.confirmed = true;
      slot.order.clear_source();
      slot.version = copy->version();
      slot.staged = copy->staged();
      slot.sequence = copy->sequence();
      // An earlier master may have committed a step after this one heard the claims.
      if (context.policy.is_sync) committed_version_ = std::max(committed_version_, slot.version);
    }
  }
}

void Placement::FollowMove(const Context& context) {
  if (!move_) return;
  Slot& slot = slots_[move_->order.id()];
  const auto target = context.ps.find(move_->to);
  const Reported* copy =
      target == context.ps.end() ? nullptr : FindCopy(target->second, move_->order);
  const bool arrived = copy != nullptr && IsWhole(*copy);
  const bool failed =
      target == context.ps.end() || (copy != nullptr && copy->state() == Reported::FAILED);
  if (!arrived && !failed && slot.owner != 0) return;

  // A ps that has had SIGTERM may have only seconds, so training has to wait.
  const bool is_pressed = slot.owner != 0 && context.ps.at(slot.owner).report.leaving();
  const absl::Duration pause = is_pressed ? absl::ZeroDuration() : kPauseAfterMove;
  if (arrived) {
    slot = {move_->to,       move_->order,   /*confirmed=*/true,
            copy->version(), copy->staged(), copy->sequence()};
    slot.order.clear_source();
    ++moved_;
  } else if (slot.owner != 0) {  // A new number thaws it.
    const Serial frozen = slot.order.ownership();
    Assign(move_->order.id(), slot.owner).order.set_keep(frozen);
  }
  next_move_ = context.now + (arrived ? pause : kPauseAfterFailedLoad);
  revision_ = serials_.Next();
  move_.reset();
}

void Placement::AdoptOrphans(const Context& context, Outcome& outcome) {
  std::vector<Claim> claims(slots_.size());
  std::vector<int> unclaimed;
  for (int id = 0; id < std::ssize(slots_); ++id) {
    if (slots_[id].owner != 0) continue;
    claims[id] = BestClaim(context, id);
    if (claims[id].ps == 0) unclaimed.push_back(id);
  }
  const bool rolls_back = MustRollBack(context.policy, claims, !unclaimed.empty());
  if (rolls_back || !unclaimed.empty()) {
    const int staying = CountStaying(context.ps);
    if (staying == 0) without_ps_at_ = context.now;
    // An image may take long to pull, and then the first ps is no sign that the rest will not come.
    const absl::Time since =
        context.needs_every_ps ? std::max(*orphaned_at_, without_ps_at_) : *orphaned_at_;
    const bool expects_more =
        staying < context.desired_ps && context.now < since + PatienceForPs(context);
    if (staying == 0 || expects_more || context.now < not_before_) return;
  }
  if (rolls_back) {
    DiscardAll();
    std::ranges::fill(claims, Claim());
    unclaimed.resize(slots_.size());
    std::iota(unclaimed.begin(), unclaimed.end(), 0);
    committed_version_ = context.commit_record.checkpoint().version();
  }
  for (int id = 0; id < std::ssize(slots_); ++id) {
    if (claims[id].ps != 0) Assign(id, claims[id].ps).order.set_keep(claims[id].copy->ownership());
  }
  Restore(context, unclaimed);
  orphaned_at_.reset();
  is_inherited_ = false;
  outcome.voids_assignments = true;
  outcome.rolled_back = rolls_back;
}

bool Placement::MustRollBack(const Policy& policy, const std::vector<Claim>& claims,
                             bool any_unclaimed) {
  if (policy.has_journal && (any_unclaimed || is_inherited_)) return true;
  return policy.is_sync && (any_unclaimed || !AgreeOnStep(claims));
}

Placement::Claim Placement::BestClaim(const Context& context, int partition) const {
  // A copy from outside these versions belongs to another history.
  const int64_t oldest = SnapshotOf(context.commit_record, partition).version();
  const int64_t newest = context.policy.highest_version;
  Claim best;
  Serial to_reach = slots_[partition].order.ownership();
  for (const auto& [id, ps] : context.ps) {
    const Reported* copy = FindCopy(ps, partition);
    if (copy != nullptr && !ps.dismissed && IsWhole(*copy) && copy->ownership() >= to_reach &&
        oldest <= copy->version() && copy->version() <= newest) {
      best = {id, copy};
      to_reach = copy->ownership();
    }
  }
  return best;
}

// Whether every partition is at one version, or a fully staged step before it.
bool Placement::AgreeOnStep(const std::vector<Claim>& claims) {
  int64_t highest = committed_version_;
  int64_t reachable = INT64_MAX;
  for (size_t id = 0; id < slots_.size(); ++id) {
    const Reported* copy = claims[id].copy;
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

void Placement::Restore(const Context& context, const std::vector<int>& partitions) {
  for (const int id : partitions) {
    *Assign(id, Emptiest(context.ps).value_or(0)).order.mutable_restore() =
        SnapshotOf(context.commit_record, id);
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

void Placement::Rebalance(const Context& context) {
  // Moving before an expected ps has come would move some partitions twice.
  if (CountStaying(context.ps) >= context.desired_ps) {
    short_of_ps_at_.reset();
  } else if (!short_of_ps_at_) {
    short_of_ps_at_ = context.now;
  }
  const std::optional<MemberId> to = Emptiest(context.ps);
  if (!to || (short_of_ps_at_ && context.now < *short_of_ps_at_ + PatienceForPs(context))) return;

  std::map<MemberId, int> counts;
  for (const Slot& slot : slots_) ++counts[slot.owner];
  const auto [from, count] = *std::ranges::max_element(counts, {}, [&](const auto& entry) {
    const Member& ps = context.ps.at(entry.first);
    return std::tuple(ps.report.leaving(), !ps.staying(), entry.second);
  });
  const Member& source = context.ps.at(from);
  if (source.staying() && count <= PartitionsOf(*to) + 1) {
    if (moved_ > 0) {
      events_.Add(context.now, pb::Event::Moved, "moved %s; the model is now on %d ps",
                  Counted(std::exchange(moved_, 0), "partition"), counts.size());
    }
    return;
  }
  if (context.now < next_move_) return;
  pb::PsOrders::Partition order = std::ranges::find(slots_, from, &Slot::owner)->order;
  order.mutable_fetch()->set_address(source.report.ps().address());
  order.mutable_fetch()->set_ownership(order.ownership());
  order.set_ownership(serials_.Next());
  move_ = {*to, std::move(order)};
  revision_ = serials_.Next();
}

void Placement::PublishRoutes(const Members& ps) {
  if (std::exchange(routes_drawn_at_, revision_) == revision_) return;
  pb::Routes routes;
  if (std::ranges::all_of(slots_, &Slot::confirmed)) {
    std::map<MemberId, int> positions;
    for (const Slot& slot : slots_) {
      const auto [position, is_new] = positions.try_emplace(slot.owner, routes.addresses_size());
      if (is_new) routes.add_addresses(ps.at(slot.owner).report.ps().address());
      routes.add_owners(position->second);
      routes.add_ownerships(slot.order.ownership());
    }
  }
  if (std::ranges::equal(routes.ownerships(), routes_.ownerships())) return;
  routes.set_revision(serials_.Next());
  routes_ = std::move(routes);
}

void Placement::DiscardAll() {
  for (int id = 0; id < std::ssize(slots_); ++id) Assign(id, 0);
  move_.reset();
}

Ledger Placement::CommonLedger(const Members& ps) const {
  std::optional<Ledger> common;
  for (const auto& [id, member] : ps) {
    if (PartitionsOf(id) == 0) continue;
    const Ledger ledger(member.report.ps().ledger());
    if (!common) common = ledger;
    common->Intersect(ledger);
  }
  return common.value_or(Ledger());
}

int64_t Placement::LowestVersion() const {
  return std::ranges::min_element(slots_, {}, &Slot::version)->version;
}

int64_t Placement::LowestSequence() const {
  return std::ranges::min_element(slots_, {}, &Slot::sequence)->sequence;
}

void Placement::CommitStepIfStaged() {
  const auto ready = [&](const Slot& slot) {
    return slot.staged && slot.version == committed_version_;
  };
  if (std::ranges::all_of(slots_, ready)) ++committed_version_;
}

int Placement::PartitionsOf(MemberId ps) const {
  return static_cast<int>(std::ranges::count(slots_, ps, &Slot::owner));
}

void Placement::FillOrders(MemberId ps, pb::PsOrders& orders) const {
  orders.set_hold(has_orphans());
  orders.set_committed_version(committed_version_);
  for (const Slot& slot : slots_) {
    if (slot.owner == ps) *orders.add_partitions() = slot.order;
  }
  if (move_ && move_->to == ps) *orders.add_partitions() = move_->order;
}

absl::Duration Placement::PatienceForPs(const Context& context) const {
  constexpr absl::Duration kHalfOfPodsGrace = absl::Minutes(1);  // A leaving ps needs the rest.
  return context.needs_every_ps ? kHalfOfPodsGrace : grace_;
}

Placement::Slot& Placement::Assign(int partition, MemberId owner) {
  Slot& slot = slots_[partition] = {.owner = owner};
  slot.order.set_id(partition);
  slot.order.set_ownership(serials_.Next());
  revision_ = serials_.Next();
  return slot;
}

void Placement::Orphan(Slot& slot) {
  slot.owner = 0;
  slot.confirmed = false;
  revision_ = serials_.Next();
}

std::optional<MemberId> Placement::Emptiest(const Members& ps) const {
  std::map<MemberId, int> counts;
  for (const auto& [id, member] : ps) {
    if (member.staying()) counts[id] = 0;
  }
  if (counts.empty()) return std::nullopt;
  for (const Slot& slot : slots_) {
    if (const auto count = counts.find(slot.owner); count != counts.end()) ++count->second;
  }
  return std::ranges::min_element(counts, {}, [](const auto& entry) { return entry.second; })
      ->first;
}

}  // namespace shoal

#include "master/placement/placement.h"

#include <algorithm>
#include <map>

#include "lib/base/text.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

constexpr absl::Duration kPauseAfterFailedLoad = absl::Seconds(1);
constexpr int kMostFailedRestores = 5;

const Member* FindLive(const Members& ps, MemberId id) {
  const auto found = ps.find(id);
  return found == ps.end() || found->second.dismissed ? nullptr : &found->second;
}

}  // namespace

Placement::Placement(const pb::CommitRecord& commit_record, SerialSource& serials, EventLog& events,
                     absl::Time claims_until)
    : lease_(LeaseOf(commit_record.job().spec())),
      grace_(std::min(lease_, absl::Seconds(2))),
      claims_until_(claims_until),
      serials_(serials),
      events_(events),
      slots_(commit_record.job().spec().ps().partitions()),
      mover_(serials, events),
      revision_(serials.Next()),
      not_before_(claims_until) {
  for (int id = 0; id < std::ssize(slots_); ++id) {
    slots_[id].order.set_id(id);
    slots_[id].oldest_ownership = SnapshotOf(commit_record, id).ownership();
  }
}

Placement::Outcome Placement::Update(const Context& context) {
  Outcome outcome;
  const Serial revision = revision_;
  Observe(context, outcome);
  if (std::ranges::count(slots_, MemberId{0}, &PlacedPartition::owner) > 0) {
    if (!orphaned_at_) orphaned_at_ = context.now;
    if (context.may_restore && !outcome.damage) AdoptOrphans(context, outcome);
  }
  if (CountStaying(context.ps) >= context.desired_ps) {
    short_of_ps_at_.reset();
  } else if (!short_of_ps_at_) {
    short_of_ps_at_ = context.now;
  }
  if (std::ranges::all_of(slots_, &PlacedPartition::confirmed)) {
    failed_restores_ = 0;
    obstacle_.clear();
    // A new revision has made the save obsolete.
    Move(context, /*is_saving=*/context.is_saving && revision == revision_);
  }
  PublishRoutes(context.ps);
  return outcome;
}

void Placement::Observe(const Context& context, Outcome& outcome) {
  int taken_over = 0;
  for (PlacedPartition& slot : slots_) {
    if (slot.owner == 0) continue;
    for (auto one = slot.followers.begin(); one != slot.followers.end();) {
      const bool stays = ObserveFollower(context, slot, *one);
      one = stays ? one + 1 : slot.followers.erase(one);
      if (!stays) OnUpset();
    }
    const Member* owner = FindLive(context.ps, slot.owner);
    if (owner != nullptr && ObserveOwner(context, *owner, slot, outcome)) continue;
    if (ReplaceOwner(slot, context.ps)) ++taken_over;
  }
  if (taken_over == 0) return;
  outcome.voids_assignments = true;
  TellOfTakeOver(taken_over, context.now);
}

void Placement::TellOfTakeOver(int partitions, absl::Time now) {
  events_.Add(now, pb::Event::TookOver, "second copies take the place of %s",
              Counted(partitions, "partition"));
}

bool Placement::ObserveOwner(const Context& context, const Member& owner, PlacedPartition& slot,
                             Outcome& outcome) {
  const Reported* copy = FindCopy(owner, slot.order.id(), slot.order.ownership());
  if (copy == nullptr || copy->state() == Reported::LOADING) return true;
  if (copy->state() == Reported::DAMAGED) {
    outcome.damage = copy->error();
    return true;
  }
  if (copy->state() == Reported::DELAYED) {
    if (context.now >= not_before_) not_before_ = context.now + kPauseAfterFailedLoad;
    obstacle_ = copy->error();
    return false;
  }
  if (copy->state() == Reported::FAILED) {
    if (context.now < not_before_) return false;
    events_.Add(context.now, pb::Event::Warning, "%s cannot take partition %d: %s", owner.name(),
                copy->id(), copy->error());
    if (++failed_restores_ >= kMostFailedRestores) outcome.failure = copy->error();
    not_before_ = context.now + kPauseAfterFailedLoad;
    return false;
  }
  if (!slot.confirmed) revision_ = serials_.Next();
  slot.confirmed = true;
  slot.is_changing_hands = false;
  slot.oldest_ownership = slot.order.ownership();
  slot.order.clear_source();
  slot.version = copy->version();
  slot.staged = copy->staged();
  slot.awaits_followers = copy->awaits_followers();
  slot.sequence = copy->sequence() - copy->unconfirmed_entries();
  // An earlier master may have committed a step after this one heard the claims.
  if (context.policy.is_sync) committed_version_ = std::max(committed_version_, slot.version);
  return true;
}

bool Placement::ObserveFollower(const Context& context, const PlacedPartition& slot,
                                FollowingPs& follower) {
  const Member* ps = FindLive(context.ps, follower.ps);
  if (ps == nullptr) return false;
  const int id = slot.order.id();
  const auto give_up = [&](const std::string& why) {
    if (mover_.OnFeedFailed(context.now))
      events_.Add(context.now, pb::Event::Warning, "%s cannot copy partition %d: %s", ps->name(),
                  id, why);
    return false;
  };
  if (const Reported* copy = FindCopy(*ps, id, follower.feed)) {
    if (copy->state() == Reported::FAILED) return give_up(copy->error());
    if (copy->state() == Reported::FOLLOWING && !std::exchange(follower.confirmed, true))
      revision_ = serials_.Next();
  }
  const Member* owner = FindLive(context.ps, slot.owner);
  const Reported* fed = owner == nullptr ? nullptr : FindCopy(*owner, id, slot.order.ownership());
  if (fed == nullptr) return true;
  const auto feed = std::ranges::find(fed->feeds(), follower.feed, &Reported::Feed::number);
  if (feed == fed->feeds().end()) return follower.start != pb::PsOrders::Partition::Feed::KEPT;
  // Followers stand still while there are orphans.
  if (std::exchange(follower.position, feed->position()) != feed->position() ||
      !feed->is_behind() || has_orphans())
    follower.moved_at = absl::InfiniteFuture();
  // By the owner's reports and not by the clock, since an owner that hangs needs its follower most.
  if (feed->is_behind()) follower.moved_at = std::min(follower.moved_at, owner->heard);
  return owner->heard < follower.moved_at + lease_ ||
         give_up("nothing gets through from " + owner->name());
}

bool Placement::ReplaceOwner(PlacedPartition& slot, const Members& ps) {
  OnUpset();
  const auto fitness = [&](const FollowingPs& follower) {
    return std::pair(follower.may_take_over(), ps.at(follower.ps).staying());
  };
  if (!slot.has_second_copy()) {
    slot.GiveTo(0, serials_);
    return false;
  }
  // Any other follower may have got further or less far, and is dropped.
  const FollowingPs heir = *std::ranges::max_element(slot.followers, {}, fitness);
  slot.GiveTo(heir.ps, serials_);
  slot.order.set_keep(heir.number());
  return true;
}

void Placement::Move(const Context& context, bool is_saving) {
  const bool awaits_ps = short_of_ps_at_ && context.now < *short_of_ps_at_ + PatienceForPs(context);
  if (mover_.Update(
          {context.ps, context.copies, awaits_ps, context.may_copy, is_saving, context.now},
          slots_))
    revision_ = serials_.Next();
}

// The old routes stand while partitions change hands as planned, which takes a moment.
void Placement::PublishRoutes(const Members& ps) {
  if (std::exchange(routes_drawn_at_, revision_) == revision_) return;
  const bool are_confirmed = std::ranges::all_of(slots_, &PlacedPartition::confirmed);
  is_settled_ = are_confirmed && std::ranges::none_of(slots_, &PlacedPartition::heir);
  const auto is_as_planned = [](const PlacedPartition& one) {
    return one.confirmed || one.is_changing_hands;
  };
  if (!are_confirmed && std::ranges::all_of(slots_, is_as_planned)) return;
  pb::Routes routes;
  std::map<MemberId, int> positions;
  for (size_t id = 0; are_confirmed && id < slots_.size(); ++id) {
    const PlacedPartition& slot = slots_[id];
    const auto [position, is_new] = positions.try_emplace(slot.owner, routes.addresses_size());
    if (is_new) routes.add_addresses(ps.at(slot.owner).report.ps().address());
    routes.add_owners(position->second);
    routes.add_ownerships(slot.order.ownership());
  }
  if (std::ranges::equal(routes.ownerships(), routes_.ownerships())) return;
  routes.set_revision(serials_.Next());
  routes_ = std::move(routes);
}

void Placement::DiscardAll() {
  for (PlacedPartition& slot : slots_) {
    slot.GiveTo(0, serials_);
    slot.oldest_ownership = slot.order.ownership();
  }
  OnUpset();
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
  return std::ranges::min_element(slots_, {}, &PlacedPartition::version)->version;
}

int64_t Placement::LowestSequence() const {
  return std::ranges::min_element(slots_, {}, &PlacedPartition::sequence)->sequence;
}

// With a single follower, which saves, no copy that may take over is behind the checkpoint.
bool Placement::MaySave() const {
  return std::ranges::all_of(slots_, [](const PlacedPartition& slot) {
    return slot.followers.empty() || (slot.followers.size() == 1 && slot.followers[0].confirmed);
  });
}

void Placement::CommitStepIfStaged() {
  const auto ready = [&](const PlacedPartition& slot) {
    return slot.staged && !slot.awaits_followers && slot.version == committed_version_;
  };
  if (std::ranges::all_of(slots_, ready)) ++committed_version_;
}

int Placement::PartitionsOf(MemberId ps) const {
  return static_cast<int>(std::ranges::count(slots_, ps, &PlacedPartition::owner));
}

int Placement::SecondCopiesOn(MemberId ps) const {
  return static_cast<int>(std::ranges::count_if(slots_, [&](const PlacedPartition& slot) {
    const FollowingPs* follower = slot.FollowerOn(ps);
    return follower != nullptr && follower->may_take_over();
  }));
}

bool Placement::Needs(MemberId ps) const {
  return std::ranges::any_of(slots_, [&](const PlacedPartition& slot) { return slot.IsOn(ps); });
}

bool Placement::HasOnlyCopyOfAny(MemberId ps, const Members& all) const {
  const auto can_take_over = [&](const FollowingPs& follower) {
    return follower.may_take_over() && all.contains(follower.ps);
  };
  return std::ranges::any_of(slots_, [&](const PlacedPartition& slot) {
    return slot.owner == ps && std::ranges::none_of(slot.followers, can_take_over);
  });
}

bool Placement::IsAtRest(const Members& ps) const {
  if (!mover_.is_at_rest()) return false;
  int64_t copies = 0;
  for (const PlacedPartition& slot : slots_) copies += 1 + std::ssize(slot.followers);
  for (const auto& [id, member] : ps) copies -= member.report.ps().partitions_size();
  return copies == 0;
}

void Placement::CountCopies(pb::JobStatus::Copies& copies) const {
  for (const PlacedPartition& slot : slots_) {
    if (slot.has_second_copy()) continue;
    copies.set_single(copies.single() + 1);
    if (mover_.ExpectsSecondCopy(slot.order.id())) copies.set_coming(copies.coming() + 1);
  }
}

void Placement::FillOrders(MemberId ps, const Members& all, pb::PsOrders& orders) const {
  orders.set_hold(has_orphans());
  orders.set_committed_version(committed_version_);
  for (const PlacedPartition& slot : slots_) {
    if (slot.owner == ps) {
      pb::PsOrders::Partition& order = *orders.add_partitions() = slot.order;
      order.set_saves(slot.followers.empty());
      order.set_frozen(slot.heir != 0);
      for (const FollowingPs& follower : slot.followers) {
        pb::PsOrders::Partition::Feed& feed = *order.add_feeds();
        feed.set_number(follower.feed);
        feed.set_start(follower.start);
      }
    } else if (const FollowingPs* follower = slot.FollowerOn(ps)) {
      pb::PsOrders::Partition& order = *orders.add_partitions();
      order.set_id(slot.order.id());
      order.set_ownership(follower->feed);
      if (follower->keeps != 0) order.set_keep(follower->keeps);
      order.mutable_follow()->set_address(all.at(slot.owner).report.ps().address());
      order.mutable_follow()->set_ownership(slot.oldest_ownership);
      order.set_saves(true);
    }
  }
}

absl::Duration Placement::PatienceForPs(const Context& context) const {
  constexpr absl::Duration kHalfOfPodsGrace = absl::Minutes(1);  // A leaving ps needs the rest.
  return context.needs_every_ps ? kHalfOfPodsGrace : grace_;
}

}  // namespace shoal

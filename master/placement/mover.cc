#include "master/placement/mover.h"

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "lib/base/backoff.h"
#include "lib/base/random.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

constexpr absl::Duration kPauseAfterRound = absl::Milliseconds(25);
constexpr Backoff kBackoffAfterFailures = {.first = absl::Seconds(1), .longest = absl::Minutes(1)};

// A ps takes in this much in one round, or else one partition.
constexpr int64_t kBytesForARound = 256 << 20;

// Shares of a ps's room for the model. Second copies are made up to the first. Beyond the other the
// ps gives some up, since running out of memory would cost its own partitions too.
constexpr double kFullForCopies = 0.7;
constexpr double kOverfull = 0.9;

bool IsLoading(const PlacedPartition& slot) {
  return !std::ranges::all_of(slot.followers, &FollowingPs::confirmed);
}

bool IsAtHome(const PlacedPartition& slot, const Home& home) {
  return slot.owner == home.owner && std::ssize(slot.followers) == home.copies() - 1 &&
         (home.second == 0 || slot.IsOn(home.second)) && !IsLoading(slot);
}

// Whether its last changes have reached its followers, or its heir is gone.
bool MayThaw(const Members& ps, const PlacedPartition& slot) {
  if (slot.heir == 0 || !slot.IsOn(slot.heir)) return true;
  const pb::PsReport::Partition* copy = FindCopy(ps.at(slot.owner), slot.order.id());
  return copy != nullptr && copy->state() == pb::PsReport::Partition::FROZEN &&
         std::ranges::none_of(copy->feeds(), &pb::PsReport::Partition::Feed::is_behind);
}

int64_t BytesPerCopy(const Members& ps) {
  int64_t bytes = 0;
  int64_t copies = 0;
  for (const auto& [id, member] : ps) {
    bytes += member.report.ps().memory_bytes();
    for (const pb::PsReport::Partition& copy : member.report.ps().partitions())
      copies += copy.state() == pb::PsReport::Partition::LOADING ? 0 : 1;
  }
  return std::max<int64_t>(1, bytes / std::max<int64_t>(1, copies));
}

bool IsOverfull(const Member& ps) {
  const std::optional<int64_t> room = ps.RoomForModel();
  return room && static_cast<double>(ps.report.ps().memory_bytes()) >=
                     kOverfull * static_cast<double>(*room);
}

std::vector<Site> SitesOf(const Members& ps) {
  const auto bytes = static_cast<double>(BytesPerCopy(ps));
  std::vector<Site> sites;
  for (const auto& [id, member] : ps) {
    if (!member.staying()) continue;
    const pb::PsReport& report = member.report.ps();
    Site& site = sites.emplace_back(Site{id, report.node(), report.zone()});
    if (const std::optional<int64_t> room = member.RoomForModel()) {
      const double fitting = std::min(1e9, kFullForCopies * static_cast<double>(*room) / bytes);
      site.room =
          std::max(static_cast<int>(fitting), IsOverfull(member) ? 0 : report.partitions_size());
    }
  }
  return sites;
}

// Those that may take over, beginning with the owner or its heir.
std::vector<MemberId> HoldersOf(const PlacedPartition& slot) {
  std::vector<MemberId> holders = {slot.owner};
  for (const FollowingPs& follower : slot.followers) {
    if (follower.may_take_over()) holders.push_back(follower.ps);
  }
  std::ranges::stable_partition(holders, [&](MemberId ps) { return ps == slot.heir; });
  return holders;
}

// No copy is made, but an owner that is leaving gives way to a follower that stays.
Home HomeForNow(std::vector<MemberId> holders, const Mover::Context& context) {
  std::ranges::stable_partition(holders, [&](MemberId ps) { return context.ps.at(ps).staying(); });
  return {holders[0], context.copies > 1 && holders.size() > 1 ? holders[1] : 0};
}

}  // namespace

bool Mover::Update(const Context& context, std::span<PlacedPartition> slots) {
  Plan(context, slots);
  if (is_at_rest_ || context.is_saving) return false;
  const auto change_each = [&](auto step) { return std::ranges::count_if(slots, step) > 0; };
  // All that have frozen together thaw together, so that workers are held up only once.
  if (std::ranges::any_of(slots, &PlacedPartition::heir)) {
    return std::ranges::all_of(slots, std::bind_front(MayThaw, std::cref(context.ps))) &&
           change_each([&](PlacedPartition& slot) { return FinishSwitch(slot); });
  }
  const bool has_trimmed = change_each([&](PlacedPartition& slot) { return Trim(slot); });
  const bool is_copying = std::ranges::any_of(slots, IsLoading);
  // A ps that has had SIGTERM may have only seconds, and cannot wait for the round to end.
  const bool has_frozen = change_each([&](PlacedPartition& slot) {
    return (!is_copying || context.ps.at(slot.owner).report.leaving()) &&
           BeginSwitch(slot, context);
  });
  if (is_copying || has_frozen) return has_trimmed || has_frozen;

  const bool is_pressed = std::ranges::any_of(slots, [&](const PlacedPartition& slot) {
    return context.ps.at(slot.owner).report.leaving();
  });
  if (std::exchange(is_in_round_, false) && !is_pressed)
    next_round_ = std::max(next_round_, context.now + kPauseAfterRound);
  is_at_rest_ = !context.awaits_ps && std::ranges::all_of(slots, [&](const PlacedPartition& slot) {
    return IsAtHome(slot, homes_[slot.order.id()]);
  });
  if (is_at_rest_) TellOfRest(context, slots);
  is_in_round_ = context.may_copy && context.now >= next_round_ && BeginCopies(context, slots);
  return has_trimmed || is_in_round_;
}

bool Mover::OnFeedFailed(absl::Time now) {
  if (now < next_round_) return false;
  next_round_ = now + kBackoffAfterFailures.DelayAfter(++failures_);
  return true;
}

void Mover::Plan(const Context& context, std::span<const PlacedPartition> slots) {
  uint64_t inputs = SubSeed(context.copies, context.awaits_ps);
  for (const auto& [id, ps] : context.ps)
    inputs = SubSeed(inputs, id, ps.staying(), context.copies > 1 && IsOverfull(ps));
  if (std::exchange(planned_for_, inputs) == inputs && !homes_.empty()) return;
  Replan();
  awaits_ps_ = context.awaits_ps;
  std::vector<std::vector<MemberId>> holders(slots.size());
  std::ranges::transform(slots, holders.begin(), HoldersOf);
  if (const std::vector<Site> sites = SitesOf(context.ps); !context.awaits_ps && !sites.empty()) {
    homes_ = Arrange(holders, sites, context.copies);
    return;
  }
  for (std::vector<MemberId>& some : holders)
    homes_.push_back(HomeForNow(std::move(some), context));
}

// A copy that is not at home stays for as long as the partition would be short of one without it.
bool Mover::Trim(PlacedPartition& slot) const {
  const Home& home = homes_[slot.order.id()];
  auto copies = 1 + std::ranges::count_if(slot.followers, &FollowingPs::may_take_over);
  return std::erase_if(slot.followers, [&](const FollowingPs& follower) {
           return !home.Includes(follower.ps) &&
                  (!follower.may_take_over() || copies-- > home.copies());
         }) > 0;
}

bool Mover::BeginSwitch(PlacedPartition& slot, const Context& context) const {
  const Home& home = homes_[slot.order.id()];
  if (slot.owner == home.owner || slot.followers.empty() || IsLoading(slot)) return false;
  const MemberId follower = slot.followers.front().ps;
  if (slot.IsOn(home.owner)) {
    slot.heir = home.owner;
  } else if (!context.ps.at(slot.owner).staying() && context.ps.at(follower).staying()) {
    slot.heir = follower;
  }
  return slot.heir != 0;
}

// All copies are the same by now, so each can take any role.
bool Mover::FinishSwitch(PlacedPartition& slot) {
  if (slot.heir == 0) return false;
  PlacedPartition before = slot;
  if (!before.IsOn(before.heir)) {  // A new number thaws it.
    slot.GiveTo(before.owner, serials_);
    slot.order.set_keep(before.order.ownership());
    slot.followers = std::move(before.followers);
  } else {
    before.followers.push_back({before.owner, before.order.ownership()});
    slot.GiveTo(before.heir, serials_);
    for (const FollowingPs& holder : before.followers) {
      if (holder.ps == before.heir) {
        slot.order.set_keep(holder.feed);
      } else {
        slot.followers.push_back(
            {holder.ps, serials_.Next(), pb::PsOrders::Partition::Feed::IN_STEP, holder.feed});
      }
    }
    Trim(slot);
    ++moved_;
  }
  slot.is_changing_hands = true;
  return true;
}

bool Mover::BeginCopies(const Context& context, std::span<PlacedPartition> slots) {
  const auto is_safe = [&](MemberId ps) { return !context.ps.at(ps).report.leaving(); };
  std::multimap<int64_t, PlacedPartition*> by_safe_copies;
  for (PlacedPartition& slot : slots) {
    if (!IsAtHome(slot, homes_[slot.order.id()]))
      by_safe_copies.emplace(std::ranges::count_if(HoldersOf(slot), is_safe), &slot);
  }
  if (by_safe_copies.empty()) return false;
  const int64_t most = std::max<int64_t>(1, kBytesForARound / BytesPerCopy(context.ps));
  std::map<MemberId, int64_t> arriving;
  for (const auto& [safe_copies, slot] : by_safe_copies) {
    const Home& home = homes_[slot->order.id()];
    const MemberId to = slot->IsOn(home.owner) ? home.second : home.owner;
    if (to == 0 || slot->IsOn(to) || arriving[to]++ >= most) continue;
    has_protected_ = has_protected_ || (home.second != 0 && slot->followers.empty());
    slot->followers.push_back({to, serials_.Next()});
  }
  return !arriving.empty();
}

void Mover::TellOfRest(const Context& context, std::span<const PlacedPartition> slots) {
  failures_ = 0;
  if (moved_ > 0) {
    std::set<MemberId> owners;
    for (const PlacedPartition& slot : slots) owners.insert(slot.owner);
    events_.Add(context.now, pb::Event::Moved, "moved %s; the model is now on %d ps",
                Counted(std::exchange(moved_, 0), "partition"), owners.size());
  }
  if (std::exchange(has_protected_, false) &&
      std::ranges::all_of(slots, &PlacedPartition::has_second_copy))
    events_.Add(context.now, pb::Event::Copied, "every partition has two copies");
}

}  // namespace shoal

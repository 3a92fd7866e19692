#include "master/placement/claims.h"

#include <map>
#include <tuple>

#include "lib/store/copy_state.h"
#include "lib/variables/journal_state.h"

namespace shoal {
namespace {

using Copy = pb::PsReport::Partition;

bool IsWithin(const ClaimBounds& bounds, const Member& ps, const Copy& copy) {
  return IsWhole(copy.state()) && !ps.dismissed && ps.report.incarnation() >= bounds.incarnation &&
         bounds.lowest_version <= copy.version() && copy.version() <= bounds.highest_version &&
         copy.sequence() >= bounds.lowest_sequence;
}

void FindFollowers(const Members& ps, const ClaimBounds& bounds, Claim& claim) {
  claim.lowest_sequence = claim.copy->sequence();
  for (const Copy::Feed& feed : claim.copy->feeds()) {
    if (!feed.is_in_step()) continue;
    const size_t found = claim.followers.size();
    for (const auto& [id, member] : ps) {
      const Copy* copy = FindCopy(member, claim.copy->id(), feed.number());
      if (copy == nullptr || !IsWithin(bounds, member, *copy)) continue;
      claim.followers.push_back(
          {id, feed.number(), pb::PsOrders::Partition::Feed::KEPT, feed.number()});
      claim.lowest_sequence = std::min(claim.lowest_sequence, copy->sequence());
    }
    claim.lacks_a_follower = claim.lacks_a_follower || claim.followers.size() == found;
  }
}

}  // namespace

Claim BestClaim(const Members& ps, int partition, const ClaimBounds& bounds) {
  const auto rank = [](const Claim& claim) {
    return std::tuple(claim.ownership(), !claim.is_followers(), claim.copy->version(),
                      claim.copy->sequence());
  };
  Claim best;
  for (const auto& [id, member] : ps) {
    const Claim claim{id, FindCopy(member, partition)};
    if (claim.copy != nullptr && IsWithin(bounds, member, *claim.copy) &&
        claim.ownership() >= bounds.oldest_ownership &&
        (best.copy == nullptr || rank(claim) >= rank(best)))
      best = claim;
  }
  if (best.copy != nullptr) FindFollowers(ps, bounds, best);
  return best;
}

std::optional<pb::JournalTail> InheritJournal(const Members& ps, std::span<const Claim> claims,
                                              const pb::JournalState& saved) {
  const pb::JournalTail& first = ps.at(claims[0].ps).report.ps().journal();
  int64_t lowest = INT64_MAX;
  int64_t highest = 0;
  for (const Claim& claim : claims) {
    const Serial era = ps.at(claim.ps).report.ps().journal().era();
    if (era == 0 || era != first.era()) return std::nullopt;
    lowest = std::min(lowest, claim.lowest_sequence);
    highest = std::max(highest, claim.copy->sequence());
  }
  std::map<int64_t, const pb::JournalEntry*> known;
  for (const auto& [id, member] : ps) {
    const pb::JournalTail& tail = member.report.ps().journal();
    if (tail.era() != first.era()) continue;
    for (const pb::JournalEntry& entry : tail.entries()) known[entry.sequence()] = &entry;
  }
  pb::JournalTail journal;
  pb::JournalState& state = *journal.mutable_state() = first.has_state() ? first.state() : saved;
  if (state.sequence() != claims[0].copy->sequence()) return std::nullopt;
  for (int64_t sequence = lowest + 1; sequence <= highest; ++sequence) {
    if (!known.contains(sequence)) return std::nullopt;
    const pb::JournalEntry& entry = *journal.add_entries() = *known[sequence];
    if (sequence > state.sequence()) ApplyChange(entry.change(), state);
  }
  return journal;
}

}  // namespace shoal

#include "master/membership/membership.h"

#include <algorithm>
#include <utility>

namespace shoal {

std::optional<int64_t> Member::RoomForModel() const {
  const pb::PsReport& ps = report.ps();
  if (ps.memory_limit_bytes() == 0) return std::nullopt;
  return std::max({int64_t{1}, ps.memory_bytes(), ps.memory_limit_bytes() - ps.overhead_bytes()});
}

int CountStaying(const Members& members) {
  return static_cast<int>(
      std::ranges::count_if(members, [](const auto& one) { return one.second.staying(); }));
}

Member* Membership::Find(MemberId id) {
  for (Members* group : groups()) {
    if (const auto found = group->find(id); found != group->end()) return &found->second;
  }
  return nullptr;
}

Member& Membership::Hear(pb::Report report, absl::Time now) {
  Member& member = (report.has_ps()       ? ps_
                    : report.has_server() ? servers_
                                          : workers_)[report.identity().instance()];
  member.report = std::move(report);
  member.heard = now;
  return member;
}

void Membership::Remove(MemberId id) {
  for (Members* group : groups()) group->erase(id);
}

std::vector<MemberId> Membership::Expired(absl::Time now) {
  const absl::Duration gap = now - std::exchange(last_check_, now);
  const bool was_paused = gap > lease_ / 2;
  const absl::Time cutoff = now - lease_;
  std::vector<MemberId> expired;
  for (Members* group : groups()) {
    for (auto& [id, member] : *group) {
      if (was_paused) member.heard = std::min(now, member.heard + gap);
      if (member.heard < cutoff) expired.push_back(id);
    }
  }
  return expired;
}

}  // namespace shoal

#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "lib/base/ids.h"
#include "proto/control.pb.h"

namespace shoal {

struct Member {
  MemberId id() const { return report.identity().instance(); }
  const std::string& name() const { return report.identity().name(); }
  bool is_ps() const { return report.has_ps(); }
  bool staying() const { return !report.leaving() && !draining && !dismissed; }

  // Of a ps that has a memory limit: how many bytes that leaves for the model.
  std::optional<int64_t> RoomForModel() const;

  pb::Report report;  // The newest.
  absl::Time heard;
  bool draining = false;  // The reconciler or the autoscaler wants it gone.
  bool dismissed = false;

  // These two describe the last orders that it was sent.
  uint64_t orders_hash = 0;
  absl::Time orders_sent_at = absl::InfinitePast();
};

using Members = std::map<MemberId, Member>;

int CountStaying(const Members& members);

// Knows which workers, ps and model servers are alive, by their leases. Pure.
class Membership {
 public:
  Membership(absl::Duration lease, absl::Time now) : lease_(lease), last_check_(now) {}

  Members& workers() { return workers_; }
  Members& ps() { return ps_; }
  const Members& workers() const { return workers_; }
  const Members& ps() const { return ps_; }
  Members& servers() { return servers_; }
  const Members& servers() const { return servers_; }
  std::array<Members*, 3> groups() { return {&workers_, &ps_, &servers_}; }

  // Null if there is no such member.
  Member* Find(MemberId id);
  bool Contains(MemberId id) const {
    return workers_.contains(id) || ps_.contains(id) || servers_.contains(id);
  }

  // Renews the sender's lease, making it a member if it is none.
  Member& Hear(pb::Report report, absl::Time now);

  void Remove(MemberId id);

  bool has_leaving_ps() const { return CountStaying(ps_) < std::ssize(ps_); }

  // Those whose lease has run out. Call it often: a long gap since the last call means that the
  // master itself was paused, and that time counts against nobody.
  std::vector<MemberId> Expired(absl::Time now);

 private:
  const absl::Duration lease_;
  absl::Time last_check_;
  Members workers_;
  Members ps_;
  Members servers_;
};

}  // namespace shoal

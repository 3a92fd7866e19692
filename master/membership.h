#pragma once

#include <array>
#include <map>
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

  pb::Report report;  // The newest.
  absl::Time heard;
  bool draining = false;  // The reconciler or the autoscaler wants it gone.
  bool dismissed = false;

  // What it was last told, as a hash, and when.
  uint64_t told = 0;
  absl::Time told_at = absl::InfinitePast();
};

using Members = std::map<MemberId, Member>;

int CountStaying(const Members& members);

// Who is alive. Pure.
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

  // Renews the sender's lease, making it a member if it is none.
  Member& Hear(pb::Report report, absl::Time now);

  void Remove(MemberId id);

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

// What the Coordinator tells its members.
#include "lib/base/random.h"
#include "lib/spec/spec.h"
#include "master/coordinator.h"

namespace shoal {

void Coordinator::SendOrders(Member& member, absl::Time now) {
  // Unchanged orders are repeated, as the master's own heartbeat.
  const uint64_t gist = Gist(member);
  if (gist == member.told && now < member.told_at + HeartbeatFor(lease_)) return;
  member.told = gist;
  member.told_at = now;

  pb::Orders& orders = effects_.orders.emplace_back(member.id(), pb::Orders()).second;
  FillHeader(orders);
  orders.set_dismissed(member.dismissed);
  if (member.dismissed) return;
  if (member.report.setup_revision() != setup_.revision()) *orders.mutable_setup() = setup_;
  if (member.is_ps()) {
    pb::PsOrders& ps = *orders.mutable_ps();
    ps.set_hold(true);
    if (placement_) placement_->FillOrders(member.id(), ps);
    if (save_) *ps.mutable_save() = save_->orders();
    if (desk_ && placement_) {
      const int64_t last = JournalToFollow();
      for (const pb::JournalEntry& entry : desk_->journal().unfollowed()) {
        if (entry.sequence() <= last) *ps.add_journal() = entry;
      }
    }
    ps.set_max_staleness(sharing_.max_staleness);
    return;
  }
  if (member.report.has_server()) return;
  pb::WorkerOrders& worker = *orders.mutable_worker();
  worker.set_batches_per_call(sharing_.batches_per_call);
  worker.set_lag(sharing_.lag);
  const pb::Routes& routes = placement_ ? placement_->routes() : pb::Routes::default_instance();
  if (member.report.worker().routes_revision() != routes.revision() || routes.revision() == 0) {
    *worker.mutable_routes() = routes;
  }
  for (const Grant& grant : GrantsOf(member.id())) *worker.add_assignments() = grant.assignment;
}

void Coordinator::FillHeader(pb::Orders& orders) {
  orders.set_job_id(manifest_.job_id());
  orders.set_incarnation(manifest_.incarnation());
  orders.set_sequence(++sequence_);
}

// All snapshots must be of one entry.
int64_t Coordinator::JournalToFollow() const {
  if (!desk_) return 0;
  return save_ && !save_->AllPinned(members_.ps()) ? save_->sequence()
                                                   : desk_->journal().state().sequence();
}

// Changes whenever the member's orders would, and costs far less than writing them.
uint64_t Coordinator::Gist(const Member& member) const {
  uint64_t gist = SubSeed(setup_.revision(), member.dismissed);
  if (!member.is_ps()) {
    for (const Grant& grant : GrantsOf(member.id())) gist = SubSeed(gist, grant.assignment.id());
  }
  if (!placement_) return gist;
  if (!member.is_ps())
    return SubSeed(gist, placement_->routes().revision(), sharing_.batches_per_call, sharing_.lag);
  return SubSeed(gist, placement_->revision(), placement_->committed_version(),
                 save_ ? save_->orders().attempt() : 0, sharing_.max_staleness, JournalToFollow());
}

std::span<const Grant> Coordinator::GrantsOf(MemberId worker) const {
  if (!stage_ || suspended_at_) return {};
  return stage_->dealer().GrantsOf(worker);
}

}  // namespace shoal

#include "master/orders.h"

#include "lib/base/random.h"
#include "lib/spec/spec.h"

namespace shoal {

OrderWriter::OrderWriter(const JobState& job, const Workload& workload)
    : job_(job), workload_(workload), heartbeat_(HeartbeatFor(LeaseOf(job.spec()))) {}

pb::Orders OrderWriter::Blank() {
  pb::Orders orders;
  orders.set_job_id(job_.committed.job_id());
  orders.set_incarnation(job_.committed.incarnation());
  orders.set_sequence(++sequence_);
  return orders;
}

std::optional<pb::Orders> OrderWriter::WriteIfDue(Member& member, std::span<const HeldTask> held,
                                                  absl::Time now) {
  const uint64_t hash = Hash(member, held);
  if (hash == member.orders_hash && now < member.orders_sent_at + heartbeat_) return std::nullopt;
  member.orders_hash = hash;
  member.orders_sent_at = now;

  pb::Orders orders = Blank();
  orders.set_dismissed(member.dismissed);
  if (member.dismissed) return orders;
  if (member.report.setup_revision() != job_.setup.revision()) *orders.mutable_setup() = job_.setup;
  if (member.is_ps()) FillForPs(member, *orders.mutable_ps());
  if (member.report.has_worker()) FillForWorker(member, held, *orders.mutable_worker());
  return orders;
}

uint64_t OrderWriter::Hash(const Member& member, std::span<const HeldTask> held) const {
  uint64_t hash = SubSeed(job_.setup.revision(), member.dismissed);
  for (const HeldTask& one : held) hash = SubSeed(hash, one.assignment.id());
  if (!job_.placement) return hash;
  const Placement& placement = *job_.placement;
  if (!member.is_ps()) {
    return SubSeed(hash, placement.routes().revision(), concurrency_.batches_per_call,
                   concurrency_.lag);
  }
  return SubSeed(hash, placement.revision(), placement.committed_version(),
                 job_.save ? job_.save->orders().attempt() : 0, concurrency_.max_staleness,
                 job_.merger.attempt(), workload_.ps_orders_revision());
}

void OrderWriter::FillForPs(const Member& ps, pb::PsOrders& orders) const {
  orders.set_max_staleness(concurrency_.max_staleness);
  if (!job_.placement) return orders.set_hold(true);
  job_.placement->FillOrders(ps.id(), job_.members.ps(), orders);
  if (job_.save) *orders.mutable_save() = job_.save->orders();
  job_.merger.FillOrders(ps, orders);
  workload_.FillPsOrders(orders);
}

void OrderWriter::FillForWorker(const Member& worker, std::span<const HeldTask> held,
                                pb::WorkerOrders& orders) const {
  orders.set_batches_per_call(concurrency_.batches_per_call);
  orders.set_lag(concurrency_.lag);
  const pb::Routes& routes =
      job_.placement ? job_.placement->routes() : pb::Routes::default_instance();
  if (worker.report.worker().routes_revision() != routes.revision() || routes.revision() == 0)
    *orders.mutable_routes() = routes;
  for (const HeldTask& one : held) *orders.add_assignments() = one.assignment;
}

}  // namespace shoal

#include "tests/sim/cluster.h"

namespace shoal::sim {

void MemberNode::Start() {
  pb::Identity identity;
  identity.set_name(name);
  identity.set_instance(id());
  identity.set_pid(pid);
  link_state_.emplace(identity);
  Report();
  world_.Every(kLease / 4, *this, [this] {
    if (world_.now() > heard_ + 0.7 * kLease) LoseTouch();
    if (world_.now() > leaving_since_ + 10 * kLease) return Exit();
    Report();
  });
}

void MemberNode::OnSigterm() {
  if (!link_state_) return Exit();
  leaving_since_ = std::min(leaving_since_, world_.now());
  Report();
}

void MemberNode::OnDeathOf(Node& other) {
  if (&other == master_) LoseTouch();
}

void MemberNode::LoseTouch() {
  if (MasterNode* old = std::exchange(master_, nullptr)) {
    world_.Send(*this, *old, [this, old] { old->OnHangUp(*this); });
  }
  OnOutOfTouch();
}

void MemberNode::Report() {
  if (master_ == nullptr) {
    master_ = cluster_.master();
    heard_ = world_.now();
  }
  if (master_ == nullptr) return;
  pb::Report report = link_state_->NextReport();
  report.set_leaving(leaving_since_ != absl::InfiniteFuture());
  Describe(report);
  world_.Send(*this, *master_, [this, master = master_, report = std::move(report)] {
    master->OnReport(*this, report);
  });
}

void MemberNode::OnOrders(const MasterNode& from, pb::Orders orders) {
  const LinkState::Verdict verdict = link_state_->Receive(orders);
  if (verdict == LinkState::Verdict::kIgnore) return;
  if (verdict == LinkState::Verdict::kForeign || orders.dismissed()) return Exit();
  if (&from == master_) heard_ = world_.now();
  if (orders.has_setup()) Configure(orders.job_id(), orders.setup());
  Obey(orders);
  if (orders.has_setup()) Report();
}

}  // namespace shoal::sim

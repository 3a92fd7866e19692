// Host's dealings with the master: its orders, the restores that they call for, and the reports.
#include "ps/host.h"

#include <utility>

#include "lib/base/repeated.h"

namespace shoal {

Host::Host(uint64_t job_id, std::shared_ptr<const StoreConfig> config)
    : job_id_(job_id), config_(std::move(config)), slots_(config_->partitions()) {}

Host::Work Host::Obey(const pb::PsOrders& orders) {
  Work work;
  if (orders.hold()) {
    StopServing();
    return work;
  }
  EndSaveOtherThan(orders.save().attempt());
  std::vector wanted(slots_.size(), &HeldPartition::Order::default_instance());
  for (const auto& order : orders.partitions()) wanted.at(order.id()) = &order;
  bool has_new_numbers = false;
  for (int id = 0; id < std::ssize(slots_); ++id) {
    const HeldPartition::Order& order = *wanted[id];
    const MutexLock lock(slots_[id].mutex);
    HeldPartition& held = slots_[id].held;
    has_new_numbers = has_new_numbers || held.number() != order.ownership();
    if (held.Obey(order)) work.transfers.push_back({id, order.ownership(), order.restore()});
    held.CommitStepBelow(orders.committed_version());
    for (const pb::JournalEntry& entry : orders.journal()) held.FollowJournal(entry);
    CollectNews(held);
  }
  journal_.OnOrders(orders);  // By now no feed of an earlier era can add to it.
  max_staleness_ = orders.max_staleness();
  if (!serving_.exchange(true) || has_new_numbers) {
    work.sources.emplace();
    for (const auto& order : orders.partitions()) {
      if (order.has_follow()) (*work.sources)[order.follow().address()].push_back(order.id());
    }
  }
  const MutexLock lock(save_mutex_);
  if (wanted_save_.attempt() != orders.save().attempt()) wanted_save_ = orders.save();
  work.files = BeginSaveIfReady();
  if (BeginMerge(orders.merge())) work.merge = orders.merge();
  return work;
}

void Host::Describe(pb::PsReport& report) const {
  if (!serving_) journal_.Describe(report);
  std::optional<Ledger> common;
  for (int id = 0; id < std::ssize(slots_); ++id) {
    const MutexLock lock(slots_[id].mutex);
    const HeldPartition& held = slots_[id].held;
    if (held.number() == 0) continue;
    pb::PsReport::Partition& reported = *report.add_partitions();
    reported.set_id(id);
    held.Describe(reported);
    const Partition* const partition = held.partition();
    if (partition == nullptr) continue;
    report.set_memory_bytes(report.memory_bytes() + static_cast<int64_t>(partition->MemoryBytes()));
    if (const auto& state = partition->variables().journal(); state && report.has_journal())
      *report.mutable_journal()->mutable_state() = *state;
    if (held.state() != pb::PsReport::Partition::SERVING) continue;
    report.set_rows(report.rows() + static_cast<int64_t>(partition->Rows()));
    Append(partition->score_sums(), *report.mutable_score_sums());
    if (common) {
      common->Intersect(partition->ledger());
    } else {
      common = partition->ledger();
    }
  }
  if (common) *report.mutable_ledger() = common->ToProto();

  const MutexLock lock(save_mutex_);
  if (merge_.attempt() != 0) *report.mutable_merge() = merge_;
  if (save_.finished()) {
    *report.mutable_save() = save_;
  } else {
    report.mutable_save()->set_attempt(save_.attempt());
  }
}

bool Host::Wants(const Transfer& transfer) const {
  const Slot& slot = slots_[transfer.partition];
  const MutexLock lock(slot.mutex);
  return slot.held.number() == transfer.ownership &&
         slot.held.state() == pb::PsReport::Partition::LOADING;
}

void Host::Install(const Transfer& transfer, absl::StatusOr<Partition> restored) {
  Slot& slot = slots_[transfer.partition];
  const MutexLock lock(slot.mutex);
  if (slot.held.number() != transfer.ownership) return;
  slot.held.Install(std::move(restored), transfer.snapshot);
  CollectNews(slot.held);
}

}  // namespace shoal

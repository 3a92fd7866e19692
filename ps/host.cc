#include "ps/host.h"

#include <utility>

#include "lib/checkpoint/output.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

using Reported = pb::PsReport::Partition;

}  // namespace

Host::Host(uint64_t job_id, std::shared_ptr<const StoreConfig> config)
    : job_id_(job_id), config_(std::move(config)), slots_(config_->partitions()) {}

std::vector<Chore> Host::Obey(const pb::PsOrders& orders) {
  std::vector<Chore> chores;
  if (orders.hold()) {
    StopServing();
    return chores;
  }
  std::vector<const pb::PsOrders::Partition*> wanted(slots_.size());
  for (const auto& order : orders.partitions()) wanted.at(order.id()) = &order;
  for (size_t id = 0; id < slots_.size(); ++id) {
    const std::scoped_lock lock(slots_[id].mutex);
    Holding& held = slots_[id].held;
    if (wanted[id] == nullptr) {
      held = {};
    } else if (wanted[id]->ownership() != held.ownership) {
      Take(*wanted[id], held, chores);
    }
    if (held.state == Reported::SERVING && held.partition->StepIsStaged() &&
        held.partition->version() < orders.committed_version()) {
      held.partition->CommitStep();
    }
    for (const pb::JournalEntry& entry : orders.journal()) {
      if (held.state == Reported::SERVING && held.partition->variables().Follow(entry))
        news_ = true;
    }
  }
  BeginSave(orders.save(), chores);
  max_staleness_ = orders.max_staleness();
  serving_ = true;
  return chores;
}

void Host::Take(const pb::PsOrders::Partition& order, Holding& held, std::vector<Chore>& chores) {
  news_ = true;
  if (order.has_keep() && held.ownership == order.keep() && held.partition) {
    held.ownership = order.ownership();
    held.state = Reported::SERVING;
    held.partition->Unpin();
    held.pinned_for = 0;
    held.handed_over = 0;
    return;
  }
  held = {.ownership = order.ownership()};
  if (order.has_restore()) {
    chores.push_back({order.id(), order.ownership(), order.restore()});
  } else if (order.has_fetch()) {
    chores.push_back({order.id(), order.ownership(), order.fetch()});
  } else {
    held.state = Reported::FAILED;
    held.error = "the copy that was to be kept is gone";
  }
}

void Host::BeginSave(const pb::PsOrders::Save& save, std::vector<Chore>& chores) {
  const std::scoped_lock save_lock(save_mutex_);
  if (save.attempt() == save_.attempt()) return;
  save_.Clear();
  save_.set_attempt(save.attempt());
  for (int id = 0; id < std::ssize(slots_); ++id) {
    const std::scoped_lock lock(slots_[id].mutex);
    Holding& held = slots_[id].held;
    if (held.state != Reported::SERVING) continue;
    Partition& partition = *held.partition;
    held.pinned_for = save.attempt();
    if (save.attempt() == 0) {
      partition.Unpin();
      continue;
    }
    const auto parent = save.parents().find(id);
    const bool is_base = parent == save.parents().end() || parent->second != held.last_snapshot ||
                         (save.has_final_version() && partition.version() == save.final_version());
    partition.Pin(is_base ? Partition::SnapshotKind::kBase : Partition::SnapshotKind::kIncrement);
    held.last_snapshot = Output::SnapshotName(id, held.ownership, save.attempt());
    chores.push_back({id, held.ownership, Chore::Save{save.attempt(), held.last_snapshot}});

    pb::PsReport::Saved& saved = *save_.add_saved();
    saved.set_partition(id);
    saved.set_is_base(is_base);
    saved.set_version(partition.version());
    *saved.mutable_ledger() = partition.ledger().ToProto();
  }
  unsaved_ = save_.saved_size();
  save_.set_finished(unsaved_ == 0);
  if (save.attempt() != 0) news_ = true;
}

void Host::Describe(pb::PsReport& report) const {
  std::optional<Ledger> common;
  for (int id = 0; id < std::ssize(slots_); ++id) {
    const std::scoped_lock lock(slots_[id].mutex);
    const Holding& held = slots_[id].held;
    if (held.ownership == 0) continue;
    Reported& reported = *report.add_partitions();
    reported.set_id(id);
    reported.set_ownership(held.ownership);
    reported.set_state(held.state);
    if (!held.partition) {
      reported.set_error(held.error);
      continue;
    }
    const Partition& partition = *held.partition;
    reported.set_version(partition.version());
    reported.set_staged(partition.StepIsStaged());
    reported.set_sequence(partition.variables().sequence());
    report.set_memory_bytes(report.memory_bytes() + static_cast<int64_t>(partition.MemoryBytes()));
    if (held.state != Reported::SERVING) continue;
    report.set_rows(report.rows() + static_cast<int64_t>(partition.Rows()));
    if (common) {
      common->Intersect(partition.ledger());
    } else {
      common = partition.ledger();
    }
  }
  if (common) *report.mutable_ledger() = common->ToProto();

  const std::scoped_lock lock(save_mutex_);
  if (save_.finished()) {
    *report.mutable_save() = save_;
  } else {
    report.mutable_save()->set_attempt(save_.attempt());
  }
}

void Host::HandOver(const pb::HandOverRequest& request, pb::HandOverReply& reply) {
  if (request.job_id() != job_id_ || request.partition() < 0 ||
      request.partition() >= std::ssize(slots_)) {
    return reply.set_error("no such partition");
  }
  const std::scoped_lock lock(slots_[request.partition()].mutex);
  Holding& held = slots_[request.partition()].held;
  if (held.ownership != request.ownership() || !held.partition ||
      held.handed_over != request.position()) {
    return reply.set_error("its owner no longer offers it");
  }
  if (held.handed_over++ == 0) {
    held.state = Reported::FROZEN;
    held.partition->Pin(Partition::SnapshotKind::kMove);
    held.last_snapshot.clear();
    held.pinned_for = 0;
  }
  if (!held.partition->NextPinned(*reply.mutable_record())) reply.set_complete(true);
}

bool Host::Wants(const Chore& chore) const {
  const std::scoped_lock lock(slots_[chore.partition].mutex);
  const Holding& held = slots_[chore.partition].held;
  const auto* save = std::get_if<Chore::Save>(&chore.work);
  return held.ownership == chore.ownership &&
         (save != nullptr ? held.pinned_for == save->attempt : held.state == Reported::LOADING);
}

void Host::Install(const Chore& chore, absl::StatusOr<Partition> loaded) {
  const std::scoped_lock lock(slots_[chore.partition].mutex);
  Holding& held = slots_[chore.partition].held;
  if (held.ownership != chore.ownership) return;
  news_ = true;
  const auto* snapshot = std::get_if<pb::Snapshot>(&chore.work);
  if (!loaded.ok()) {
    held.state = snapshot != nullptr && absl::IsDataLoss(loaded.status()) ? Reported::DAMAGED
                                                                          : Reported::FAILED;
    held.error = Printable(MessageOf(loaded.status()));
    return;
  }
  held.state = Reported::SERVING;
  held.partition.emplace(*std::move(loaded)).FinishLoading();
  if (snapshot != nullptr && !snapshot->files().empty()) {
    held.last_snapshot = snapshot->files().rbegin()->name();
  }
}

absl::StatusOr<bool> Host::NextToSave(const Chore& chore, pb::SnapshotRecord& record) {
  const std::scoped_lock lock(slots_[chore.partition].mutex);
  Holding& held = slots_[chore.partition].held;
  if (!Serves(held, chore.ownership) ||
      held.pinned_for != std::get<Chore::Save>(chore.work).attempt) {
    return absl::CancelledError("the partition changed hands");
  }
  return held.partition->NextPinned(record);
}

void Host::Saved(const Chore& chore, const absl::StatusOr<pb::StoredFile>& file) {
  const std::scoped_lock lock(save_mutex_);
  if (std::get<Chore::Save>(chore.work).attempt != save_.attempt() || save_.finished()) return;
  if (file.ok()) {
    *std::ranges::find(*save_.mutable_saved(), chore.partition, &pb::PsReport::Saved::partition)
         ->mutable_file() = *file;
  } else {
    save_.set_error(Printable(MessageOf(file.status())));
  }
  if (!file.ok() || --unsaved_ == 0) {
    save_.set_finished(true);
    news_ = true;
  }
}

}  // namespace shoal

#include "ps/host.h"

#include <utility>

#include "lib/base/repeated.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/output.h"

namespace shoal {
namespace {

using Reported = pb::PsReport::Partition;

// A ps writes one file, unless it holds so much that it is worth writing several side by side.
constexpr size_t kBytesForAFile = 256 << 20;

}  // namespace

void Host::HeldPartition::Reset(Serial new_ownership) {
  ownership = new_ownership;
  state = Reported::LOADING;
  partition.reset();
  error.clear();
  last_snapshot.clear();
  pinned_for = 0;
  handed_over = 0;
}

std::pair<int64_t, int64_t> Host::HeldPartition::Age() const {
  return {partition->version(), partition->variables().sequence()};
}

Host::Host(uint64_t job_id, std::shared_ptr<const StoreConfig> config)
    : job_id_(job_id), config_(std::move(config)), held_(config_->partitions()) {}

Host::Work Host::Obey(const pb::PsOrders& orders) {
  Work work;
  if (orders.hold()) {
    StopServing();
    return work;
  }
  std::vector<const pb::PsOrders::Partition*> wanted(held_.size());
  for (const auto& order : orders.partitions()) wanted.at(order.id()) = &order;
  for (size_t id = 0; id < held_.size(); ++id) {
    HeldPartition& held = held_[id];
    const MutexLock lock(held.mutex);
    if (wanted[id] == nullptr) {
      held.Reset(0);
    } else if (wanted[id]->ownership() != held.ownership) {
      TakeOwnership(*wanted[id], held, work.transfers);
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
  work.files = BeginSave(orders.save());
  if (BeginMerge(orders.merge())) work.merge = orders.merge();
  max_staleness_ = orders.max_staleness();
  serving_ = true;
  return work;
}

void Host::TakeOwnership(const pb::PsOrders::Partition& order, HeldPartition& held,
                         std::vector<Transfer>& transfers) {
  news_ = true;
  if (order.has_keep() && held.ownership == order.keep() && held.partition) {
    held.ownership = order.ownership();
    held.state = Reported::SERVING;
    held.partition->Unpin();
    held.pinned_for = 0;
    held.handed_over = 0;
    return;
  }
  held.Reset(order.ownership());
  if (order.has_restore()) {
    transfers.push_back({order.id(), order.ownership(), order.restore()});
  } else if (order.has_fetch()) {
    transfers.push_back({order.id(), order.ownership(), order.fetch()});
  } else {
    held.state = Reported::FAILED;
    held.error = "the copy that was to be kept is gone";
  }
}

std::vector<SnapshotFile> Host::BeginSave(const pb::PsOrders::Save& save) {
  std::vector<SnapshotFile> files;
  const MutexLock save_lock(save_mutex_);
  if (save.attempt() == save_.attempt()) return files;
  save_.Clear();
  save_.set_attempt(save.attempt());
  size_t bytes = 0;  // Of the partitions in the last file.
  for (int id = 0; id < std::ssize(held_); ++id) {
    HeldPartition& held = held_[id];
    const MutexLock lock(held.mutex);
    if (held.state != Reported::SERVING) continue;
    Partition& partition = *held.partition;
    held.pinned_for = save.attempt();
    partition.Unpin();
    if (save.attempt() == 0) continue;

    const auto parent = save.parents().find(id);
    const bool is_base = held.last_snapshot.empty() || parent == save.parents().end() ||
                         parent->second != held.last_snapshot ||
                         (save.has_final_version() && partition.version() == save.final_version());
    pb::PsReport::Saved& saved = *save_.add_saved();
    saved.set_partition(id);
    saved.set_is_base(is_base);
    saved.set_is_unchanged(!is_base && held.Age() == held.age_at_snapshot);
    saved.set_version(partition.version());
    *saved.mutable_ledger() = partition.ledger().ToProto();
    Append(partition.score_sums(), *saved.mutable_score_sums());
    if (saved.is_unchanged()) continue;

    if (files.empty() || bytes >= kBytesForAFile) {
      files.push_back({save.attempt(), Output::SnapshotName(id, held.ownership, save.attempt())});
      bytes = 0;
    }
    files.back().partitions.push_back(id);
    bytes += partition.MemoryBytes();
    partition.Pin(is_base ? SnapshotKind::kBase : SnapshotKind::kIncrement);
    held.last_snapshot = files.back().name;
    held.age_at_snapshot = held.Age();
  }
  unsaved_ = static_cast<int>(files.size());
  save_.set_finished(files.empty());
  if (save.attempt() != 0) news_ = true;
  return files;
}

bool Host::BeginMerge(const pb::PsOrders::Merge& merge) {
  const MutexLock lock(save_mutex_);
  if (merge.attempt() == merge_.attempt()) return false;
  merge_.Clear();
  if (merge.runs().empty()) return false;  // They come again once this ps reports no attempt.
  merge_.set_attempt(merge.attempt());
  news_ = true;
  return true;
}

bool Host::WantsMerge(Serial attempt) const {
  const MutexLock lock(save_mutex_);
  return merge_.attempt() == attempt;
}

void Host::Merged(Serial attempt, const absl::StatusOr<std::vector<pb::StoredFile>>& sections) {
  const MutexLock lock(save_mutex_);
  if (attempt != merge_.attempt() || merge_.finished()) return;
  merge_.set_finished(true);
  if (sections.ok()) merge_.mutable_merged()->Add(sections->begin(), sections->end());
  merge_.set_error(Printable(MessageOf(sections.status())));
  merge_.set_is_damage(absl::IsDataLoss(sections.status()));
  news_ = true;
}

void Host::Describe(pb::PsReport& report) const {
  std::optional<Ledger> common;
  for (int id = 0; id < std::ssize(held_); ++id) {
    const HeldPartition& held = held_[id];
    const MutexLock lock(held.mutex);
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
    Append(partition.score_sums(), *report.mutable_score_sums());
    if (common) {
      common->Intersect(partition.ledger());
    } else {
      common = partition.ledger();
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

void Host::HandOver(const pb::HandOverRequest& request, pb::HandOverReply& reply) {
  if (request.job_id() != job_id_ || request.partition() < 0 ||
      request.partition() >= std::ssize(held_)) {
    return reply.set_error("no such partition");
  }
  HeldPartition& held = held_[request.partition()];
  const MutexLock lock(held.mutex);
  if (held.ownership != request.ownership() || !held.partition ||
      held.handed_over != request.position()) {
    return reply.set_error("its owner no longer offers it");
  }
  if (held.handed_over++ == 0) {
    held.state = Reported::FROZEN;
    held.partition->Pin(SnapshotKind::kMove);
    held.last_snapshot.clear();
    held.pinned_for = 0;
  }
  if (!held.partition->NextPinned(*reply.mutable_record())) reply.set_complete(true);
}

bool Host::Wants(const Transfer& transfer) const {
  const HeldPartition& held = held_[transfer.partition];
  const MutexLock lock(held.mutex);
  return held.ownership == transfer.ownership && held.state == Reported::LOADING;
}

void Host::Install(const Transfer& transfer, absl::StatusOr<Partition> loaded) {
  HeldPartition& held = held_[transfer.partition];
  const MutexLock lock(held.mutex);
  if (held.ownership != transfer.ownership) return;
  news_ = true;
  const auto* snapshot = std::get_if<pb::Snapshot>(&transfer.source);
  if (!loaded.ok()) {
    held.state = Reported::FAILED;
    if (snapshot != nullptr && absl::IsDataLoss(loaded.status())) held.state = Reported::DAMAGED;
    if (snapshot != nullptr && absl::IsUnavailable(loaded.status())) held.state = Reported::DELAYED;
    held.error = Printable(MessageOf(loaded.status()));
    return;
  }
  held.state = Reported::SERVING;
  held.partition.emplace(*std::move(loaded)).FinishLoading();
  if (snapshot != nullptr && !snapshot->files().empty()) {
    held.last_snapshot = snapshot->files().rbegin()->name();
    held.age_at_snapshot = held.Age();
  }
}

absl::StatusOr<bool> Host::NextToSave(int partition, Serial attempt, pb::SnapshotRecord& record) {
  HeldPartition& held = held_[partition];
  const MutexLock lock(held.mutex);
  if (held.pinned_for != attempt) return absl::CancelledError("the partition changed hands");
  return held.partition->NextPinned(record);
}

void Host::Saved(const SnapshotFile& file,
                 const absl::StatusOr<std::vector<pb::StoredFile>>& sections) {
  const MutexLock lock(save_mutex_);
  if (file.attempt != save_.attempt() || save_.finished()) return;
  for (size_t i = 0; sections.ok() && i < sections->size(); ++i) {
    *std::ranges::lower_bound(*save_.mutable_saved(), file.partitions[i], {},
                              &pb::PsReport::Saved::partition)
         ->mutable_file() = (*sections)[i];
  }
  if (!sections.ok()) {
    save_.set_error(Printable(MessageOf(sections.status())));
    save_.set_is_outage(absl::IsUnavailable(sections.status()));
  }
  if (!sections.ok() || --unsaved_ == 0) {
    save_.set_finished(true);
    news_ = true;
  }
}

}  // namespace shoal

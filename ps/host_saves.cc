// Host's part in checkpoints: pinning and yielding snapshots, and merging their files.
#include <algorithm>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/output.h"
#include "ps/host.h"

namespace shoal {
namespace {

// A ps writes one file, unless it holds so much that it is worth writing several side by side.
constexpr size_t kBytesForAFile = 256 << 20;

}  // namespace

void Host::EndSaveOtherThan(Serial attempt) {
  const MutexLock save_lock(save_mutex_);
  if (wanted_save_.attempt() == attempt) return;
  wanted_save_.Clear();
  save_.Clear();
  for (Slot& slot : slots_) {
    const MutexLock lock(slot.mutex);
    slot.held.EndSave();
  }
}

std::vector<SnapshotFile> Host::BeginSaveIfReady() {
  const pb::PsOrders::Save& wanted = wanted_save_;
  const auto lags = [&](const Slot& slot) {
    save_mutex_.AssertHeld();
    const MutexLock lock(slot.mutex);
    return slot.held.saves() && !slot.held.IsReadyFor(wanted);
  };
  std::vector<SnapshotFile> files;
  if (wanted.attempt() == save_.attempt() || std::ranges::any_of(slots_, lags)) return files;
  save_.set_attempt(wanted.attempt());
  size_t bytes = 0;  // Of the partitions in the last file.
  for (int id = 0; id < std::ssize(slots_); ++id) {
    const MutexLock lock(slots_[id].mutex);
    HeldPartition& held = slots_[id].held;
    if (!held.saves() || !held.is_whole()) continue;
    const pb::PsReport::Saved& saved = *save_.add_saved() = held.Plan(id, wanted);
    if (saved.is_unchanged()) continue;
    if (files.empty() || bytes >= kBytesForAFile) {
      files.push_back(
          {wanted.attempt(), Output::SnapshotName(id, held.number(), wanted.attempt())});
      bytes = 0;
    }
    files.back().partitions.push_back(id);
    bytes += held.partition()->MemoryBytes();
    held.Pin(wanted.attempt(), saved.is_base(), files.back().name);
  }
  unsaved_ = static_cast<int>(files.size());
  save_.set_finished(files.empty());
  news_ = true;
  return files;
}

absl::StatusOr<bool> Host::NextToSave(int partition, Serial attempt, pb::SnapshotRecord& record) {
  Slot& slot = slots_[partition];
  const MutexLock lock(slot.mutex);
  return slot.held.NextToSave(attempt, record);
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

bool Host::BeginMerge(const pb::PsOrders::Merge& merge) {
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

}  // namespace shoal

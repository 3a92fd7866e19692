#include "lib/spec/epoch_shape.h"

#include <algorithm>

#include "lib/base/status.h"

namespace shoal {
namespace {

// Each task costs the master some time, so a job that could keep a thousand workers busy gets
// longer ones. But a task is held in memory while it is trained, and is read again if its worker
// dies.
int64_t MostRecordsInTask(int64_t records, std::optional<int64_t> values_each) {
  constexpr int64_t kUsualRecords = 1 << 14;
  constexpr int64_t kMostRecords = 1 << 17;
  constexpr int64_t kMostValues = 1 << 23;
  constexpr int64_t kPlentyOfTasks = 1 << 14;
  if (!values_each) return kUsualRecords;
  const int64_t room = kMostValues / std::max<int64_t>(1, *values_each);
  return std::clamp(std::min(records / kPlentyOfTasks, room), kUsualRecords, kMostRecords);
}

}  // namespace

EpochShape EpochShape::For(int64_t records, const pb::TrainingSpec& training,
                           std::optional<int64_t> values_each) {
  // Small data still has to be shared out.
  constexpr int64_t kFewestTasks = 16;
  const int64_t batches = DivideUp(records, training.batch_size());
  const int64_t longest =
      std::max<int64_t>(1, MostRecordsInTask(records, values_each) / training.batch_size());
  int64_t tasks = std::max(DivideUp(batches, longest), kFewestTasks);
  int lanes = 0;
  if (training.mode() == pb::TrainingSpec::sync) {
    lanes = static_cast<int>(std::min<int64_t>(training.batches_per_step(), batches));
    tasks = DivideUp(tasks, lanes) * lanes;
  }
  return {batches, std::min(tasks, batches), lanes};
}

EpochShape::EpochShape(int64_t batches, int64_t tasks, int lanes)
    : batches_(batches), tasks_(tasks), lanes_(lanes) {
  SHOAL_CHECK(0 <= tasks && tasks <= batches && 0 <= lanes && lanes <= tasks);
  SHOAL_CHECK(lanes == 0 || tasks % lanes == 0 || tasks == batches);
}

pb::EpochShape EpochShape::ToProto() const {
  pb::EpochShape shape;
  shape.set_batches(batches_);
  shape.set_tasks(tasks_);
  shape.set_lanes(lanes_);
  return shape;
}

int EpochShape::BatchesIn(int64_t split) const {
  return static_cast<int>(batches_ / tasks_) + (split % tasks_ < batches_ % tasks_ ? 1 : 0);
}

int64_t EpochShape::BatchesBefore(int64_t split) const {
  const int64_t task = split % tasks_;
  return split / tasks_ * batches_ + task * (batches_ / tasks_) + std::min(task, batches_ % tasks_);
}

bool EpochShape::Contains(const BatchId& batch) const {
  return tasks_ > 0 && batch.split >= 0 && 0 <= batch.index && batch.index < BatchesIn(batch.split);
}

void EpochShape::Upgrade(pb::Ledger& ledger) const {
  if (tasks_ == 0 || ledger.batches_below() > 0 || !ledger.finished().empty()) return;
  const int64_t first = FirstSplitOf(ledger.epoch());
  ledger.clear_epoch();
  ledger.set_finished_below(first + ledger.finished_below());
  ledger.set_batches_below(BatchesBefore(ledger.finished_below()));
  for (int i = 0; i < std::min(ledger.splits_size(), ledger.batches_size()); ++i) {
    ledger.set_splits(i, first + ledger.splits(i));
    ledger.add_finished(ledger.batches(i) == BatchesIn(ledger.splits(i)));
  }
}

int64_t EpochShape::VersionAfter(int epochs) const {
  return epochs * (sync() ? DivideUp(batches_, lanes_) : batches_);
}

int EpochShape::LanesAt(int64_t version) const {
  const int64_t step = version % VersionAfter(1);
  return static_cast<int>(std::min<int64_t>(lanes_, batches_ - step * lanes_));
}

std::optional<BatchId> EpochShape::BatchAt(int64_t version, int lane) const {
  if (lane >= LanesAt(version)) return std::nullopt;
  const int64_t step = version % VersionAfter(1);
  const int64_t short_length = batches_ / tasks_;
  const int64_t long_tasks = DivideUp(std::max<int64_t>(0, batches_ % tasks_ - lane), lanes_);
  const int64_t long_steps = long_tasks * (short_length + 1);

  const bool in_long = step < long_steps;
  const int64_t length = in_long ? short_length + 1 : short_length;
  const int64_t offset = in_long ? step : step - long_steps;
  const int64_t turn = (in_long ? 0 : long_tasks) + offset / length;
  const auto epoch = static_cast<int>(version / VersionAfter(1));
  return BatchId{.split = FirstSplitOf(epoch) + turn * lanes_ + lane,
                 .index = static_cast<int>(offset % length)};
}

}  // namespace shoal

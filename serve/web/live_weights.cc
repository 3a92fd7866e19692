#include "serve/web/live_weights.h"

#include "lib/base/status.h"

namespace shoal {

void LiveWeights::Version::Read(int table, const KeySet& keys, std::vector<float>& rows) const {
  const size_t width = owner_.config_.width(table);
  rows.resize(keys.keys().size() * width);
  for (int id = 0; id < owner_.config_.partitions(); ++id) {
    if (keys.count(id) == 0) continue;  // Most have none, for a single record.
    owner_.partitions_[id].Read(seen_, table, keys.keys().subspan(keys.begin(id), keys.count(id)),
                                rows.data() + keys.begin(id) * width);
  }
}

bool LiveWeights::Version::HasRow(Key key) const {
  return owner_.partitions_[PartitionOf(key, owner_.config_.partitions())].HasRow(seen_, key);
}

LiveWeights::LiveWeights(const StoreConfig& config) : config_(config) {
  for (int id = 0; id < config.partitions(); ++id) partitions_.emplace_back(config, id);
}

absl::Status LiveWeights::Update(const Output& output, const pb::CommitRecord& commit_record) {
  Version::Facts facts{.update = updates_ + 1,
                       .job = commit_record.job().metadata().name(),
                       .checkpoint = commit_record.checkpoint(),
                       .dense = std::vector<float>(config_.dense().size())};
  facts.checkpoint.clear_snapshots();
  for (int id = 0; LivePartition & partition : partitions_) {
    SHOAL_RETURN_IF_ERROR(partition.Stage(output, commit_record.checkpoint()));
    config_.dense().CopyIn(id++, partition.staged_dense().data(), facts.dense);
    if (updates_ > 0) continue;
    partition.Fold();  // Nobody reads yet, and the model is not to be in memory twice.
    partition.DropStaged();
  }
  ++updates_;
  const auto shared = std::make_shared<const Version::Facts>(std::move(facts));
  Show(shared, LivePartition::Seen::kStaged);
  for (LivePartition& partition : partitions_) partition.Fold();
  Show(shared, LivePartition::Seen::kFolded);
  for (LivePartition& partition : partitions_) partition.DropStaged();
  return absl::OkStatus();
}

void LiveWeights::Show(const std::shared_ptr<const Version::Facts>& facts,
                       LivePartition::Seen seen) {
  std::promise<void> promise;
  const std::future<void> earlier = std::exchange(released_, promise.get_future());
  {
    const MutexLock lock(mutex_);
    current_ = std::make_shared<Version>(*this, facts, seen, std::move(promise));
  }
  if (earlier.valid()) earlier.wait();
}

std::shared_ptr<const LiveWeights::Version> LiveWeights::Current() const {
  const MutexLock lock(mutex_);
  return current_;
}

}  // namespace shoal

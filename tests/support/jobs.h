#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lib/base/status.h"
#include "lib/store/partition.h"
#include "proto/checkpoint.pb.h"

// Small jobs and models for tests.
namespace shoal {

template <typename T>
T ValueOf(absl::StatusOr<T> result) {
  if (!result.ok()) CheckFailed(result.status().ToString().c_str(), __FILE__, __LINE__);
  return *std::move(result);
}

// A job on data.csv, with the label `label`, the number `x` and the category `id`, writing to
// `out`.
std::string TestManifest();

// That job, after changes such as "training.epochs=2".
pb::Job TestJob(std::vector<std::string> changes = {});

// A commit record of that job just after indexing, with 8 batches in 4 tasks, and 2 lanes if in
// sync mode.
pb::CommitRecord IndexedCommitRecord(std::vector<std::string> changes = {});

std::shared_ptr<const StoreConfig> ConfigOf(const pb::CommitRecord& commit_record);

// Everything that a partition holds, in an order of its own, for comparing two. It uses a pin.
std::string StateOf(Partition& partition);

// The first `count` keys that belong to a partition.
std::vector<Key> KeysIn(int partition, int partitions, size_t count);

}  // namespace shoal

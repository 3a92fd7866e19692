#pragma once

#include <shared_mutex>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "lib/checkpoint/output.h"
#include "lib/rows/table.h"
#include "lib/store/store_config.h"

namespace shoal {

// One partition's weights in a server, without the optimizer's state. A newer snapshot is first
// staged beside the rows, as what has changed, and later folded into them. One thread does both,
// while others may read.
class LivePartition {
 public:
  // `config` must outlive it.
  LivePartition(const StoreConfig& config, int id);

  // Reads only the files that it lacks, or else all of them. After an error nothing is staged.
  // Meanwhile readers must not ask for what is staged.
  absl::Status Stage(const Output& output, const pb::Checkpoint& checkpoint);
  // Meanwhile all readers must ask for what is staged, to whom this changes nothing.
  void Fold();
  // After that, once no reader asks for it any more.
  void DropStaged();

  std::span<const float> staged_dense() const { return staged_.dense; }

  enum class Seen { kFolded, kStaged };
  void Read(Seen seen, int table, std::span<const Key> keys, float* rows) const;
  bool HasRow(Seen seen, Key key) const;

 private:
  // Which snapshot some weights are those of.
  struct State {
    int64_t era = 0;
    Serial attempt = 0;  // 0 if that is not known.
    std::vector<float> dense;
  };
  struct LiveTable {
    explicit LiveTable(size_t width) : rows(width), staged(width) {}

    const float* LookupStaged(Key key) const;

    Table rows;
    // No key is in both.
    Table staged;
    absl::flat_hash_set<Key> erased;
  };

  // How many of the snapshot's files the state covers, if it is on the way to that snapshot.
  static std::optional<int> CountCovered(const State& state, int64_t era,
                                         const pb::Snapshot& snapshot);
  absl::Status StageFile(const Output& output, const pb::StoredFile& file, bool is_base);
  void StageChunk(const pb::SnapshotRecord::Chunk& chunk, std::vector<bool>* seen);

  const StoreConfig& config_;
  const int id_;
  State folded_;
  State staged_;
  std::vector<LiveTable> tables_;
  // Held to add or remove rows, and by readers of what is staged. A row that is only overwritten
  // needs none, since those readers find it among the staged ones.
  mutable std::shared_mutex mutex_;
};

}  // namespace shoal

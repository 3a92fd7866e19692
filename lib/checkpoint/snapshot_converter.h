#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "lib/checkpoint/output.h"
#include "lib/checkpoint/variable_match.h"
#include "lib/store/store_config.h"

namespace shoal {

// Rewrites a final model as another job's first snapshots, which may differ in features,
// variables, optimizers and partitions. It holds the dense weights and one chunk of rows at a time.
// In a carried variable the weights of a new input or output start at 0, so that the input changes
// no score until it has been trained.
class SnapshotConverter {
 public:
  // All three must outlive it.
  SnapshotConverter(const Output& output, const pb::CommitRecord& source,
                    const pb::CommitRecord& target);

  // `pretrained` is what the target's `output` already has of the partition.
  absl::Status Write(int partition, const Output& output, const pb::Snapshot& pretrained,
                     RecordWriter& writer);

 private:
  struct Values {
    const RowFormat& format;
    size_t offset;
  };

  absl::Status ReadDense();
  absl::Status ReadFixedVectors(const Output& output, const pb::Snapshot& pretrained);
  pb::SnapshotRecord HeadOf(int partition) const;
  void Convert(const pb::SnapshotRecord::Chunk& from, int partition,
               pb::SnapshotRecord::Chunk& to) const;
  void ConvertRow(int from_table, const float* from, int to_table, Key key, float* to) const;
  // With their slots, if those are wanted and mean the same.
  void Copy(size_t count, Values from, const float* from_row, Values to, float* to_row) const;

  const Output& output_;
  const pb::Checkpoint& checkpoint_;
  const StoreConfig from_;
  const StoreConfig to_;
  const bool with_slots_;
  std::vector<VariableMatch> matches_;  // Those that are carried.
  absl::flat_hash_set<Key> stale_keys_;
  // A frozen table that has a file holds just that file's vectors, whatever the source had. These
  // are the widths of such tables, and the vectors of the partition at hand.
  absl::flat_hash_map<int, size_t> fixed_widths_;
  absl::flat_hash_map<Key, std::vector<float>> fixed_vectors_;
  std::vector<int> tables_;                // By the source's: the target's, or -1.
  std::vector<std::vector<float>> dense_;  // By the source's partition.
};

}  // namespace shoal

#pragma once

#include <vector>

#include "lib/checkpoint/output.h"
#include "lib/store/store_config.h"

namespace shoal {

// Whether the values of one variable can go into another.
bool Fits(const VariablePlace& from, const VariablePlace& to);

// Rewrites a final model as another job's first snapshots, which may differ in variables,
// optimizers and partitions. It holds the dense weights and one chunk of rows at a time.
class Transplant {
 public:
  // All three must outlive it.
  Transplant(const Output& output, const pb::Manifest& source, const pb::Manifest& target);

  absl::Status Write(int partition, RecordWriter& writer);

 private:
  struct Match {
    VariablePlace from;
    VariablePlace to;
  };
  struct Values {
    const RowFormat& format;
    size_t offset;
  };

  absl::Status ReadDense();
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
  std::vector<Match> matches_;
  std::vector<int> tables_;                // By the source's: the target's, or -1.
  std::vector<std::vector<float>> dense_;  // By the source's partition.
};

}  // namespace shoal

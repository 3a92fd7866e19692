#pragma once

#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "lib/base/ids.h"
#include "lib/model/kernels/kernels.h"
#include "lib/model/layout.h"
#include "lib/spec/epoch_shape.h"
#include "lib/store/narrow_rows.h"
#include "lib/store/row_format.h"
#include "lib/store/row_limits.h"
#include "proto/checkpoint.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// What all partitions of a model have in common: shapes, first values and the optimizers. It
// never changes, so threads may share it.
class StoreConfig {
 public:
  StoreConfig(const pb::JobSpec& spec, const pb::Blueprint& blueprint, const Kernels& kernels);
  StoreConfig(const StoreConfig&) = delete;  // Its formats point into it.

  const Kernels& kernels() const { return kernels_; }
  const pb::TrainingSpec& training() const { return training_; }
  // A stream's has no tasks, since each of its pushes says where its batch belongs.
  const EpochShape& shape() const { return shape_; }
  bool is_stream() const { return is_stream_; }
  bool is_sync() const { return training_.mode() == pb::TrainingSpec::sync; }
  const DenseBlocks& dense() const { return dense_; }
  const RowLimits& limits() const { return limits_; }
  int partitions() const { return partitions_; }
  int tables() const { return static_cast<int>(tables_.size()); }

  const RowFormat& format(int table) const { return tables_[table].format; }
  const RowFormat& dense_format(int partition) const { return dense_formats_[partition]; }
  size_t width(int table) const { return format(table).weights(); }
  size_t floats_per_row(int table) const {
    return format(table).floats() + (limits_.evicts() ? 1 : 0);
  }
  // Null if the rows are kept as floats.
  const NarrowRows* narrow_rows(int table) const {
    return tables_[table].narrow ? &*tables_[table].narrow : nullptr;
  }
  bool is_frozen(int table) const {
    return tables_[table].segments[0].part == pb::Variable::FROZEN;
  }
  uint64_t seed(int table) const { return tables_[table].seed; }

  // DATA_LOSS unless the chunk names a table, and has as many values as its rows need.
  absl::Status CheckChunk(const pb::SnapshotRecord::Chunk& chunk) const;

  // First values are functions of the seed, the table and the key, or of the position.
  void FirstWeights(int table, Key key, float* weights) const;
  std::vector<float> FirstDense(int partition) const;

 private:
  // The weights of one variable.
  struct Segment {
    size_t begin;
    size_t size;
    float center;
    float radius;
    pb::Variable::Part part;
    std::vector<float> values;
  };
  struct TableConfig {
    uint64_t seed;
    std::vector<Segment> segments;
    RowFormat format;
    std::optional<NarrowRows> narrow;
  };

  template <typename Variables>
  static std::vector<Segment> SegmentsOf(const Variables& variables);
  // Calls visit(segment, begin, end, offset in the share) for each range of a partition's dense
  // share that lies in one segment.
  template <typename Visit>
  void ForEachDenseRange(int partition, Visit visit) const;
  void Draw(const Segment& segment, uint64_t seed, size_t begin, size_t end, float* out) const;

  const Kernels& kernels_;
  pb::TrainingSpec training_;
  EpochShape shape_;
  bool is_stream_;
  int partitions_;
  DenseBlocks dense_;
  RowLimits limits_;
  uint64_t dense_seed_;
  std::vector<Segment> dense_segments_;
  std::vector<RowFormat> dense_formats_;
  std::vector<TableConfig> tables_;
};

}  // namespace shoal

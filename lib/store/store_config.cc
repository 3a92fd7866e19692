#include "lib/store/store_config.h"

#include <algorithm>
#include <utility>

#include "lib/base/hash.h"
#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/spec/optimizer_rules.h"

namespace shoal {

template <typename Variables>
std::vector<StoreConfig::Segment> StoreConfig::SegmentsOf(const Variables& variables) {
  std::vector<Segment> segments;
  size_t begin = 0;
  for (const pb::Variable& variable : variables) {
    const auto& values = variable.initializer().values();
    segments.push_back({begin,
                        SizeOf(variable),
                        variable.initializer().center(),
                        variable.initializer().radius(),
                        variable.part(),
                        {values.begin(), values.end()}});
    begin += segments.back().size;
  }
  return segments;
}

template <typename Visit>
void StoreConfig::ForEachDenseRange(int partition, Visit visit) const {
  dense_.ForEachBlock(partition, [&](size_t at, size_t local, size_t size) {
    for (const Segment& segment : dense_segments_) {
      const size_t begin = std::max(at, segment.begin);
      const size_t end = std::min(at + size, segment.begin + segment.size);
      if (begin < end) visit(segment, begin, end, local + begin - at);
    }
  });
}

StoreConfig::StoreConfig(const pb::JobSpec& spec, const pb::Blueprint& blueprint,
                         const Kernels& kernels)
    : kernels_(kernels),
      training_(spec.training()),
      shape_(blueprint.shape()),
      is_stream_(spec.data().has_stream()),
      partitions_(spec.ps().partitions()),
      dense_(blueprint.layout(), partitions_),
      limits_(spec.model(), partitions_),
      dense_seed_(SubSeed(training_.seed(), Purpose::kDense)),
      dense_segments_(SegmentsOf(blueprint.layout().dense())),
      dense_formats_(partitions_) {
  const auto add = [&](const Segment& segment, size_t size, RowFormat& format) {
    const auto& earlier = blueprint.earlier_steps();
    format.Add(size, segment.part, OptimizerOf(segment.part, training_.optimizer()),
               earlier.contains(segment.part) ? earlier.at(segment.part) : 0);
  };
  for (const pb::TableLayout& layout : blueprint.layout().tables()) {
    TableConfig& table = tables_.emplace_back();
    table.seed = SubSeed(training_.seed(), Purpose::kRows, HashBytes(layout.name()));
    table.segments = SegmentsOf(layout.variables());
    for (const Segment& segment : table.segments) add(segment, segment.size, table.format);
    if (const auto type = training_.precision().rows(); type != pb::PrecisionSpec::float32) {
      table.narrow.emplace(kernels,
                           type == pb::PrecisionSpec::float16 ? Half::kFloat16 : Half::kBfloat16,
                           table.format, limits_.evicts());
    }
  }
  for (int partition = 0; partition < partitions_; ++partition) {
    ForEachDenseRange(partition,
                      [&](const Segment& segment, size_t begin, size_t end, size_t /*local*/) {
                        add(segment, end - begin, dense_formats_[partition]);
                      });
  }
}

absl::Status StoreConfig::CheckChunk(const pb::SnapshotRecord::Chunk& chunk) const {
  const pb::Rows& rows = chunk.rows();
  const bool known = 0 <= chunk.table() && chunk.table() < tables();
  const size_t floats = !known               ? 0
                        : chunk.candidates() ? RowLimits::kCandidateFloats
                                             : floats_per_row(chunk.table());
  if (known && std::cmp_equal(rows.values_size(), rows.keys_size() * floats))
    return absl::OkStatus();
  return Error(absl::StatusCode::kDataLoss,
               "holds %d values for %d rows of table %d, whose rows have %d", rows.values_size(),
               rows.keys_size(), chunk.table(), floats);
}

void StoreConfig::Draw(const Segment& segment, uint64_t seed, size_t begin, size_t end,
                       float* out) const {
  if (segment.values.size() == segment.size) {
    std::copy_n(&segment.values[begin - segment.begin], end - begin, out);
  } else if (segment.radius == 0) {
    std::fill_n(out, end - begin, segment.center);
  } else {
    kernels_.draw_uniform(seed, begin, end - begin, segment.center, segment.radius, out);
  }
}

void StoreConfig::FirstWeights(int table, Key key, float* weights) const {
  const uint64_t seed = Mix(tables_[table].seed ^ key);
  for (const Segment& segment : tables_[table].segments) {
    Draw(segment, seed, segment.begin, segment.begin + segment.size, weights + segment.begin);
  }
}

std::vector<float> StoreConfig::FirstDense(int partition) const {
  std::vector<float> share(dense_format(partition).floats());
  ForEachDenseRange(partition, [&](const Segment& segment, size_t begin, size_t end, size_t local) {
    Draw(segment, dense_seed_, begin, end, &share[local]);
  });
  dense_format(partition).FirstSlots(share.data());
  return share;
}

}  // namespace shoal

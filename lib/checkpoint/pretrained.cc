#include "lib/checkpoint/pretrained.h"

#include <algorithm>

#include "absl/strings/cord.h"
#include "lib/base/repeated.h"
#include "lib/base/status.h"
#include "lib/data/sources/vector_file.h"
#include "lib/model/layers/tables.h"
#include "lib/store/store_config.h"

namespace shoal {
namespace {

constexpr const char* kBadVectors = "shoal.dev/pretrained";

// An error of `take` is passed on as it is.
absl::Status ReadTable(FileSystem& files, const pb::JobSpec& spec, int table,
                       const TakeVector& take) {
  if (!spec.model().tables(table).has_from()) return absl::OkStatus();
  absl::Status taken;
  absl::Status read = ReadVectors(
      files, spec, spec.model().tables(table),
      [&](Key key, std::span<const float> vector) { return taken = take(key, vector); });
  if (read.ok() || !taken.ok() || absl::IsUnavailable(read)) return read;
  absl::Status blamed = Invalid("spec.model.tables[%d].from: %s", table, read.message());
  blamed.SetPayload(kBadVectors, {});
  return blamed;
}

// Sorts rows by partition, and writes a file with a section for each whenever it holds enough.
class RowSorter {
 public:
  RowSorter(const Output& output, const pb::CommitRecord& commit_record, pb::Checkpoint& checkpoint)
      : output_(output),
        config_(commit_record.job().spec(), commit_record.blueprint(), baseline::kKernels),
        checkpoint_(checkpoint),
        waiting_(config_.partitions()) {}

  absl::Status Add(int table, Key key, std::span<const float> embedding) {
    constexpr size_t kMostFloats = 16 << 20;
    std::vector<pb::SnapshotRecord>& own = waiting_[PartitionOf(key, config_.partitions())];
    if (own.empty() || own.back().chunk().table() != table)
      own.emplace_back().mutable_chunk()->set_table(table);
    pb::Rows& rows = *own.back().mutable_chunk()->mutable_rows();
    rows.add_keys(key);
    const size_t floats = config_.floats_per_row(table);
    float* const row = Extend(*rows.mutable_values(), floats);
    config_.FirstWeights(table, key, row);
    config_.format(table).FirstSlots(row);
    std::ranges::copy(embedding, row);
    config_.format(table).FitSlots(0, embedding.size(), row);
    if (config_.limits().evicts()) row[floats - 1] = RowLimits::Stamp(0);
    return (floats_ += floats) < kMostFloats ? absl::OkStatus() : Flush();
  }

  absl::Status Flush() {
    if (std::exchange(floats_, 0) == 0) return absl::OkStatus();
    SHOAL_ASSIGN_OR_RETURN(RecordWriter writer, output_.CreateSnapshot(Output::SnapshotName(
                                                    0, ++files_, checkpoint_.attempt())));
    for (int partition = 0; partition < config_.partitions(); ++partition) {
      pb::SnapshotRecord first;
      first.mutable_head()->set_partition(partition);
      Append(std::span<const float>(config_.FirstDense(partition)),
             *first.mutable_head()->mutable_dense());
      SHOAL_RETURN_IF_ERROR(writer.Append(first));
      for (const pb::SnapshotRecord& record : std::exchange(waiting_[partition], {}))
        SHOAL_RETURN_IF_ERROR(writer.Append(record));
      *checkpoint_.mutable_snapshots(partition)->add_files() = writer.EndSection();
    }
    return writer.Publish();
  }

 private:
  const Output& output_;
  const StoreConfig config_;
  pb::Checkpoint& checkpoint_;
  std::vector<std::vector<pb::SnapshotRecord>> waiting_;  // By partition.
  size_t floats_ = 0;
  Serial files_ = 0;
};

}  // namespace

bool HasPretrained(const pb::JobSpec& spec) {
  return std::ranges::any_of(spec.model().tables(), &pb::TableSpec::has_from);
}

absl::Status CheckPretrained(FileSystem& files, const pb::JobSpec& spec) {
  for (int i = 0; i < spec.model().tables_size(); ++i) {
    const absl::Status read = ReadTable(
        files, spec, i,
        [](Key /*key*/, std::span<const float> /*vector*/) { return absl::CancelledError(); });
    if (!absl::IsCancelled(read)) SHOAL_RETURN_IF_ERROR(read);
  }
  return absl::OkStatus();
}

absl::Status WritePretrained(const Output& output, const pb::CommitRecord& commit_record,
                             pb::Checkpoint& checkpoint) {
  const pb::JobSpec& spec = commit_record.job().spec();
  const auto places = PlacesOf(commit_record.blueprint().layout());
  RowSorter sorter(output, commit_record, checkpoint);
  for (int i = 0; i < spec.model().tables_size(); ++i) {
    const int table = places.at(StoredNameOf(spec.model().tables(i).name()) + "/embeddings").table;
    SHOAL_RETURN_IF_ERROR(
        ReadTable(output.files(), spec, i, std::bind_front(&RowSorter::Add, &sorter, table)));
  }
  return sorter.Flush();
}

bool BlamesPretrained(const absl::Status& error) {
  return error.GetPayload(kBadVectors).has_value();
}

}  // namespace shoal

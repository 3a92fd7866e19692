#include "lib/checkpoint/snapshot_converter.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "lib/base/repeated.h"
#include "lib/base/status.h"
#include "lib/model/layers/tables.h"

namespace shoal {
namespace {

absl::Status SnapshotMismatch(const Output& output) {
  return Error(absl::StatusCode::kDataLoss, "the snapshots in %s do not fit their commit record",
               output.folder());
}

// Partitions are ranges of one hash, so each meets only a few of another cut.
bool Overlap(int64_t a, int64_t a_count, int64_t b, int64_t b_count) {
  return a * b_count < (b + 1) * a_count && b * a_count < (a + 1) * b_count;
}

// FTRL computes a weight from its slots at each step, with these settings.
auto FormulaOf(const pb::OptimizerSpec& ftrl, double share_of_rate) {
  return std::array{ftrl.learning_rate() * share_of_rate, ftrl.learning_rate_power(),
                    ftrl.l1_strength(), ftrl.l2_strength()};
}

}  // namespace

SnapshotConverter::SnapshotConverter(const Output& output, const pb::CommitRecord& source,
                                     const pb::CommitRecord& target)
    : output_(output),
      checkpoint_(FinalModelOf(source)),
      from_(source.job().spec(), source.blueprint(), baseline::kKernels),
      to_(target.job().spec(), target.blueprint(), baseline::kKernels),
      with_slots_(to_.training().warm_start().optimizer_state()),
      tables_(from_.tables(), -1) {
  const pb::JobSpec& spec = target.job().spec();
  const FeatureMatch features(source, spec, target.blueprint().statistics());
  for (const Key key : features.StaleKeys()) stale_keys_.insert(key);
  for (VariableMatch& match : MatchVariables(source, spec, target.blueprint(), features)) {
    if (match.outcome != VariableMatch::Outcome::kCarried) continue;
    if (match.to.table >= 0) tables_[match.from.table] = match.to.table;
    matches_.push_back(std::move(match));
  }
  const auto places = PlacesOf(target.blueprint().layout());
  for (const pb::TableSpec& table : spec.model().tables()) {
    if (!table.frozen() || !table.has_from()) continue;
    const VariablePlace& place = places.at(StoredNameOf(table.name()) + "/embeddings");
    fixed_widths_[place.table] = SizeOf(*place.variable);
  }
}

absl::Status SnapshotConverter::Write(int partition, const Output& output,
                                      const pb::Snapshot& pretrained, RecordWriter& writer) {
  SHOAL_RETURN_IF_ERROR(ReadFixedVectors(output, pretrained));
  if (dense_.empty()) SHOAL_RETURN_IF_ERROR(ReadDense());
  pb::SnapshotRecord converted = HeadOf(partition);
  SHOAL_RETURN_IF_ERROR(writer.Append(converted));
  // Increments can follow their base in one file, since later rows replace earlier ones.
  const auto take = [&](const pb::SnapshotRecord& record) {
    const pb::SnapshotRecord::Chunk& chunk = record.chunk();
    if (!record.has_chunk()) return absl::OkStatus();
    if (!from_.CheckChunk(chunk).ok()) return SnapshotMismatch(output_);
    if (tables_[chunk.table()] < 0 || (chunk.candidates() && to_.limits().admits_all()))
      return absl::OkStatus();
    Convert(chunk, partition, *converted.mutable_chunk());
    return writer.Append(converted);
  };
  for (int source = 0; source < from_.partitions(); ++source) {
    if (Overlap(source, from_.partitions(), partition, to_.partitions()))
      SHOAL_RETURN_IF_ERROR(output_.ReadSnapshot(checkpoint_.snapshots(source), take));
  }
  return absl::OkStatus();
}

absl::Status SnapshotConverter::ReadFixedVectors(const Output& output,
                                                 const pb::Snapshot& pretrained) {
  fixed_vectors_.clear();
  if (fixed_widths_.empty()) return absl::OkStatus();
  return output.ReadSnapshot(pretrained, [&](const pb::SnapshotRecord& record) {
    const int table = record.chunk().table();
    const pb::Rows& rows = record.chunk().rows();
    for (int i = 0; i < rows.keys_size() && fixed_widths_.contains(table); ++i) {
      const float* const row = rows.values().data() + i * to_.floats_per_row(table);
      fixed_vectors_[rows.keys(i)].assign(row, row + fixed_widths_[table]);
    }
    return absl::OkStatus();
  });
}

// The dense weights are in the first record of each partition's newest file.
absl::Status SnapshotConverter::ReadDense() {
  for (int partition = 0; partition < from_.partitions(); ++partition) {
    pb::Snapshot newest = checkpoint_.snapshots(partition);
    newest.mutable_files()->DeleteSubrange(0, newest.files_size() - 1);
    std::vector<float>& share = dense_.emplace_back();
    const absl::Status read = output_.ReadSnapshot(newest, [&](const pb::SnapshotRecord& record) {
      share.assign(record.head().dense().begin(), record.head().dense().end());
      return absl::CancelledError();
    });
    if (!absl::IsCancelled(read)) SHOAL_RETURN_IF_ERROR(read);
    if (share.size() != from_.dense_format(partition).floats()) return SnapshotMismatch(output_);
  }
  return absl::OkStatus();
}

pb::SnapshotRecord SnapshotConverter::HeadOf(int partition) const {
  std::vector<float> share = to_.FirstDense(partition);
  to_.dense().ForEachBlock(partition, [&](size_t at, size_t local, size_t size) {
    for (const VariableMatch& match : matches_) {
      const VariablePlace& to = match.to;
      const size_t end = to.table >= 0 ? 0 : std::min(at + size, to.offset + SizeOf(*to.variable));
      for (size_t weight = std::max(at, to.offset); weight < end; ++weight) {
        const size_t place = local + weight - at;
        share[place] = 0;
        const std::optional<size_t> value = match.SourceOf(weight - to.offset);
        if (!value) continue;
        const DenseBlocks::Location source = from_.dense().Locate(match.from.offset + *value);
        Copy(1, {from_.dense_format(source.partition), source.offset},
             dense_[source.partition].data(), {to_.dense_format(partition), place}, share.data());
      }
    }
  });
  pb::SnapshotRecord record;
  record.mutable_head()->set_partition(partition);
  Append(std::span<const float>(share), *record.mutable_head()->mutable_dense());
  return record;
}

void SnapshotConverter::Convert(const pb::SnapshotRecord::Chunk& from, int partition,
                                pb::SnapshotRecord::Chunk& to) const {
  const bool is_fixed = fixed_widths_.contains(tables_[from.table()]);
  const auto belongs = [&](Key key) {
    return PartitionOf(key, to_.partitions()) == partition && !stale_keys_.contains(key) &&
           (!is_fixed || fixed_vectors_.contains(key));
  };
  to.Clear();
  to.set_table(tables_[from.table()]);
  to.set_candidates(from.candidates());
  for (const Key key : from.erased()) {
    if (belongs(key) && !is_fixed) to.add_erased(key);
  }
  const pb::Rows& rows = from.rows();
  for (int i = 0; i < rows.keys_size(); ++i) {
    if (!belongs(rows.keys(i))) continue;
    const size_t floats = rows.values_size() / rows.keys_size();
    const float* row = rows.values().data() + i * floats;
    const size_t new_floats = from.candidates() ? floats : to_.floats_per_row(to.table());
    to.mutable_rows()->add_keys(rows.keys(i));
    float* new_row = Extend(*to.mutable_rows()->mutable_values(), new_floats);
    if (from.candidates()) {
      new_row[0] = row[0];
    } else {
      ConvertRow(from.table(), row, to.table(), rows.keys(i), new_row);
      if (is_fixed) std::ranges::copy(fixed_vectors_.at(rows.keys(i)), new_row);
    }
    if (!from.candidates() && !to_.limits().evicts()) continue;
    const bool has_age = from.candidates() || from_.limits().evicts();
    new_row[new_floats - 1] = RowLimits::Stamp(
        has_age ? -int64_t{RowLimits::AgeOf(row[floats - 1], checkpoint_.version())} : 0);
  }
}

void SnapshotConverter::ConvertRow(int from_table, const float* from, int to_table, Key key,
                                   float* to) const {
  to_.FirstWeights(to_table, key, to);
  to_.format(to_table).FirstSlots(to);
  for (const VariableMatch& match : matches_) {
    if (match.from.table != from_table) continue;
    const size_t size = SizeOf(*match.to.variable);
    const size_t count = match.is_whole() ? size : 1;
    for (size_t value = 0; value < size; value += count) {
      to[match.to.offset + value] = 0;
      const std::optional<size_t> source = match.SourceOf(value);
      if (!source) continue;
      Copy(count, {from_.format(from_table), match.from.offset + *source}, from,
           {to_.format(to_table), match.to.offset + value}, to);
    }
  }
}

void SnapshotConverter::Copy(size_t count, Values from, const float* from_row, Values to,
                             float* to_row) const {
  std::copy_n(from_row + from.offset, count, to_row + to.offset);
  const RowFormat::Run& old_run = from.format.RunOf(from.offset);
  const RowFormat::Run& new_run = to.format.RunOf(to.offset);
  const pb::OptimizerSpec& before = *old_run.optimizer;
  const pb::OptimizerSpec& now = *new_run.optimizer;
  float* const slots = to_row + new_run.slots + to.offset - new_run.begin;
  const bool takes_slots = with_slots_ && before.type() == now.type();
  for (size_t slot = 0; takes_slots && slot < SlotNamesOf(now).size(); ++slot) {
    std::copy_n(from_row + old_run.slots + slot * old_run.size + from.offset - old_run.begin, count,
                slots + slot * new_run.size);
  }
  if (takes_slots &&
      FormulaOf(before, ShareAt(checkpoint_.version() - 1, before.schedule())) == FormulaOf(now, 1))
    return;
  to.format.FitSlots(to.offset, count, to_row);
}

}  // namespace shoal

#include "lib/store/partition.h"

#include <algorithm>

#include "lib/base/repeated.h"
#include "lib/base/short_copy.h"
#include "lib/base/status.h"
#include "lib/store/step_sums.h"

namespace shoal {
namespace {

constexpr size_t kChunkFloats = 32 << 10;

// Buffers that all partitions on one thread share, so that they stay in the cache.
struct Scratch {
  std::vector<float*> kept;
  std::vector<float*> trained;
  std::vector<float> spare_rows;
  std::vector<StepSums> sums;
  std::vector<float> dense;
};

Scratch& ScratchOfThread() {
  thread_local Scratch scratch;
  return scratch;
}

}  // namespace

Partition::Partition(std::shared_ptr<const StoreConfig> config, int id)
    : config_(std::move(config)),
      id_(id),
      dense_size_(config_->dense().SizeIn(id)),
      dense_(config_->FirstDense(id)),
      variables_(config_->kernels(), config_->training().seed(), id) {
  for (int t = 0; t < config_->tables(); ++t) {
    const NarrowRows* narrow = config_->narrow_rows(t);
    tables_.emplace_back(narrow != nullptr ? narrow->floats() : config_->floats_per_row(t));
    candidates_.emplace_back(RowLimits::kCandidateFloats);
  }
}

size_t Partition::Rows() const {
  size_t rows = variables_.Keys();
  for (const Table& table : tables_) rows += table.size();
  return rows;
}

size_t Partition::MemoryBytes() const {
  size_t bytes = dense_.size() * sizeof(float) + variables_.MemoryBytes();
  for (int t = 0; t < config_->tables(); ++t)
    bytes += tables_[t].MemoryBytes() + candidates_[t].MemoryBytes();
  return bytes;
}

void Partition::Read(int table, std::span<const Key> keys, Missing missing, float* out,
                     Table::Row* found) const {
  const size_t width = config_->width(table);
  if (!config_->limits().admits_all()) missing = Missing::kZeros;
  const Table& rows = tables_[table];
  const NarrowRows* narrow = config_->narrow_rows(table);
  rows.FindEach(keys, [&](size_t i, Table::Row row) {
    if (found != nullptr) found[i] = row;
    if (row != Table::kAbsent && narrow == nullptr) {
      CopyShort(rows.Read(row), width, out);
    } else if (row != Table::kAbsent) {
      narrow->WidenWeights(rows.Read(row), out);
    } else if (missing == Missing::kFirstValue) {
      config_->FirstWeights(table, keys[i], out);
    } else {
      std::fill_n(out, width, 0);
    }
    out += width;
  });
}

pb::BatchPlace Partition::PlaceOf(const BatchId& batch, const pb::BatchPlace* told) const {
  if (told != nullptr) return *told;
  const EpochShape& shape = config_->shape();
  pb::BatchPlace place;
  place.set_ends_split(shape.EndsSplit(batch));
  if (!shape.sync()) return place;
  place.set_lane(shape.LaneOf(batch.split));
  place.set_lanes(shape.LanesAt(version_));
  return place;
}

void Partition::AddScores(std::span<const double> sums) {
  score_sums_.resize(std::max(score_sums_.size(), sums.size()));
  std::ranges::transform(sums, score_sums_, score_sums_.begin(), std::plus());
}

Partition::Answer Partition::Offer(const Gradient& gradient, int64_t pulled_version,
                                   int64_t max_staleness) {
  const BatchId& batch = gradient.batch;
  const int next = ledger_.NextIn(batch.split);
  if (batch.index < next) return {pb::Pushed::DUPLICATE, next};
  if (batch.index > next) return {pb::Pushed::GAP, next};
  // A version from the future was pulled before this partition was restored.
  if (pulled_version > version_ || pulled_version < version_ - max_staleness) {
    return {pb::Pushed::STALE, next};
  }
  const int64_t staleness = version_ - pulled_version;
  RowFormat::Step step{.buffers_divisor = staleness + 1,
                       .rate_share = RateShareAfter(gradient.rate_cuts, config_->training())};
  if (config_->training().scale_by_staleness()) {
    step.weights_divisor = std::max<int64_t>(1, staleness);
  } else {
    step.contention = gradient.contention;
  }
  Apply(gradient.tables, gradient.dense, step);
  ledger_.Record(batch, PlaceOf(batch, gradient.place).ends_split(), gradient.trained,
                 gradient.skipped);
  AddScores(gradient.score_sums);
  return {pb::Pushed::ACCEPTED, next + 1};
}

Partition::Answer Partition::Stage(const Gradient& gradient, int64_t pulled_version) {
  const BatchId& batch = gradient.batch;
  const pb::BatchPlace place = PlaceOf(batch, gradient.place);
  const int lane = place.lane();
  const int next = ledger_.NextIn(batch.split);
  const bool is_due = gradient.place != nullptr ? batch.index == next
                                                : config_->shape().BatchAt(version_, lane) == batch;
  if (pulled_version != version_ || !is_due) return {pb::Pushed::STALE, next};
  if (staged_.contains(lane)) return {pb::Pushed::DUPLICATE, next + 1};
  staged_.insert(committed_.extract(lane));
  pb::StagedLane& staged = staged_[lane];
  staged.Clear();
  *staged.mutable_batch() = batch.ToProto();
  staged.set_trained(gradient.trained);
  staged.set_skipped(gradient.skipped);
  staged.set_lag(gradient.contention.lag);
  staged.set_crowding(gradient.contention.crowding);
  staged.set_rate_cuts(gradient.rate_cuts);
  *staged.mutable_place() = place;
  Append(gradient.score_sums, *staged.mutable_score_sums());
  for (const Gradient::Rows& rows : gradient.tables) {
    pb::Rows& copy = *staged.add_tables();
    Append(rows.keys, *copy.mutable_keys());
    Append(rows.values, *copy.mutable_values());
    Append(rows.uses, *copy.mutable_uses());
  }
  Append(gradient.dense, *staged.mutable_dense());
  return {pb::Pushed::ACCEPTED, next + 1};
}

bool Partition::StepIsStaged() const {
  return !staged_.empty() && std::ssize(staged_) == staged_.begin()->second.place().lanes();
}

void Partition::CommitStep() {
  SHOAL_CHECK(StepIsStaged());
  std::vector<StepSums>& sums = ScratchOfThread().sums;
  std::vector<float>& dense = ScratchOfThread().dense;
  sums.resize(tables_.size());
  std::vector<Gradient::Rows> tables(tables_.size());
  for (int t = 0; t < config_->tables(); ++t) {
    sums[t].Sum(config_->kernels(), staged_, t, config_->width(t));
    if (config_->training().sparse_reduction() == pb::TrainingSpec::mean)
      sums[t].Divide(staged_.size());
    tables[t] = {sums[t].keys(), sums[t].values(), sums[t].uses()};
  }
  dense.assign(dense_size_, 0);
  Contention most;
  for (const uint32_t only_row = 0; const auto& [lane, staged] : staged_) {
    config_->kernels().add_rows(staged.dense().data(), 1, dense_size_, &only_row, dense.data());
    const BatchId batch = BatchId::From(staged.batch());
    ledger_.Record(batch, staged.place().ends_split(), staged.trained(), staged.skipped());
    AddScores(View(staged.score_sums()));
    most = {std::max(most.lag, staged.lag()), std::max(most.crowding, staged.crowding())};
  }
  Apply(tables, dense,
        {.buffers_divisor = std::ssize(staged_),
         .contention = most,
         .summed_batches = config_->training().batches_per_step(),
         .rate_share = RateShareAfter(staged_.begin()->second.rate_cuts(), config_->training())});
  committed_.merge(staged_);
  staged_.clear();
}

void Partition::Apply(std::span<const Gradient::Rows> tables, std::span<const float> dense,
                      RowFormat::Step step) {
  if (version_ == 0) first_lag_ = step.contention.lag;
  step.version = version_;
  step.first_lag = first_lag_;
  for (int t = 0; t < config_->tables(); ++t) ApplyToTable(t, tables[t], step);
  float* const share = dense_.data();
  config_->dense_format(id_).Optimize(config_->kernels(), step, RowFormat::Place::kDense,
                                      {&share, 1}, dense.data());
  ++version_;
}

void Partition::ApplyToTable(int table, const Gradient::Rows& gradient,
                             const RowFormat::Step& step) {
  const RowFormat& format = config_->format(table);
  const RowLimits& limits = config_->limits();
  const NarrowRows* narrow = config_->narrow_rows(table);
  const size_t floats = config_->floats_per_row(table);
  const size_t count = gradient.keys.size();
  // A frozen table keeps the rows that it starts with, and gets no others.
  const bool is_frozen = config_->is_frozen(table);
  const bool admits_all = limits.admits_all() && !is_frozen;
  Table& rows = tables_[table];
  Scratch& scratch = ScratchOfThread();
  // A row is trained where it is kept, unless it is narrow or is not admitted.
  if (narrow != nullptr || !admits_all) scratch.spare_rows.resize(count * floats);
  scratch.kept.resize(count);
  scratch.trained.resize(count);
  const auto take_row = [&](size_t i, Table::Row found) __attribute__((always_inline)) {
    const Key key = gradient.keys[i];
    const bool is_new = found == Table::kAbsent;
    const bool is_kept = !is_new || admits_all ||
                         (!is_frozen && limits.Admit(key, gradient.uses[i], config_->seed(table),
                                                     version_ + 1, candidates_[table]));
    float* kept = scratch.kept[i] =
        is_kept ? rows.Write(is_new ? rows.Insert(key) : found) : nullptr;
    float* row = scratch.trained[i] =
        is_kept && narrow == nullptr ? kept : &scratch.spare_rows[i * floats];
    if (is_new) {
      config_->FirstWeights(table, key, row);
      format.FirstSlots(row);
    } else if (narrow != nullptr) {
      narrow->Widen(kept, row);
    }
  };
  if (gradient.found.empty()) {
    rows.FindEach<Table::Intent::kWrite>(gradient.keys, take_row);
  } else {
    rows.FindEachAgain(gradient.keys, gradient.found, take_row);
  }
  format.Optimize(config_->kernels(), step, RowFormat::Place::kTable, scratch.trained,
                  gradient.values.data());
  if (limits.evicts()) {
    for (float* row : scratch.trained) row[format.floats()] = RowLimits::Stamp(version_ + 1);
  }
  const uint64_t seed = SubSeed(config_->seed(table), Purpose::kRounding, version_);
  for (size_t i = 0; narrow != nullptr && i < count; ++i) {
    if (scratch.kept[i] != nullptr)
      narrow->Narrow(scratch.trained[i], Mix(seed ^ gradient.keys[i]), scratch.kept[i]);
  }
  if (limits.evicts() && !is_frozen) limits.Evict(id_, version_ + 1, rows, candidates_[table]);
}

void Partition::Pin(SnapshotKind kind) {
  pb::SnapshotRecord::Head& head = pinned_head_.emplace();
  head.set_partition(id_);
  head.set_version(version_);
  head.set_first_lag(first_lag_);
  *head.mutable_ledger() = ledger_.ToProto();
  Append(score_sums(), *head.mutable_score_sums());
  Append(std::span<const float>(dense_), *head.mutable_dense());
  if (kind == SnapshotKind::kCopy) {
    for (const auto& [lane, staged] : staged_) *head.add_staged() = staged;
  }
  for (Table& table : tables_) table.Pin(kind);
  for (Table& table : candidates_) table.Pin(kind);
  variables_.Pin(kind);
}

void Partition::Unpin() {
  pinned_head_.reset();
  for (Table& table : tables_) table.Unpin();
  for (Table& table : candidates_) table.Unpin();
  variables_.Unpin();
}

bool Partition::NextPinned(pb::SnapshotRecord& record) {
  if (pinned_head_) {
    *record.mutable_head() = *std::move(pinned_head_);
    pinned_head_.reset();
    return true;
  }
  pb::SnapshotRecord::Chunk& chunk = *record.mutable_chunk();
  for (int t = 0; t < config_->tables(); ++t) {
    chunk.set_table(t);
    for (Table* table : {&tables_[t], &candidates_[t]}) {
      chunk.set_candidates(table == &candidates_[t]);
      if (!table->TakePinned(kChunkFloats, *chunk.mutable_erased(), *chunk.mutable_rows()))
        continue;
      if (const NarrowRows* narrow = config_->narrow_rows(t);
          narrow != nullptr && !chunk.candidates())
        narrow->WidenAll(*chunk.mutable_rows());
      return true;
    }
  }
  return variables_.NextPinned(record);
}

absl::Status Partition::Load(const pb::SnapshotRecord& record) {
  if (record.has_head()) return LoadHead(record.head());
  return record.has_chunk() ? LoadChunk(record.chunk()) : variables_.Load(record);
}

void Partition::FinishLoading() {
  Pin(SnapshotKind::kIncrement);
  Unpin();
}

absl::Status Partition::LoadHead(const pb::SnapshotRecord::Head& head) {
  if (head.partition() != id_ || std::cmp_not_equal(head.dense_size(), dense_.size())) {
    return Error(absl::StatusCode::kDataLoss,
                 "holds partition %d with %d dense values, not partition %d with %d",
                 head.partition(), head.dense_size(), id_, dense_.size());
  }
  version_ = head.version();
  first_lag_ = head.first_lag();
  pb::Ledger stored = head.ledger();
  config_->shape().Upgrade(stored);
  ledger_ = Ledger(stored);
  std::ranges::copy(head.dense(), dense_.begin());
  score_sums_.assign(head.score_sums().begin(), head.score_sums().end());
  for (const pb::StagedLane& staged : head.staged()) staged_[staged.place().lane()] = staged;
  return absl::OkStatus();
}

absl::Status Partition::LoadChunk(const pb::SnapshotRecord::Chunk& chunk) {
  SHOAL_RETURN_IF_ERROR(config_->CheckChunk(chunk));
  const pb::Rows& rows = chunk.rows();
  std::vector<Table>& tables = chunk.candidates() ? candidates_ : tables_;
  const NarrowRows* narrow = chunk.candidates() ? nullptr : config_->narrow_rows(chunk.table());
  tables[chunk.table()].Load(
      chunk.erased(), rows.keys(),
      narrow != nullptr ? narrow->NarrowAll(rows).data() : rows.values().data());
  return absl::OkStatus();
}

}  // namespace shoal

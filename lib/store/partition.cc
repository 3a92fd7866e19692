#include "lib/store/partition.h"

#include <algorithm>
#include <functional>

#include "absl/container/flat_hash_map.h"
#include "lib/core/repeated.h"
#include "lib/core/status.h"

namespace shoal {
namespace {

constexpr size_t kChunkFloats = 64 << 10;

void AddTo(std::span<const float> values, float* sums) {
  std::transform(values.begin(), values.end(), sums, sums, std::plus());
}

// The lanes' gradients for one table, added up key by key in lane order.
class RowSums {
 public:
  explicit RowSums(size_t width) : width_(width) {}

  void Add(const pb::Rows& rows) {
    positions_.reserve(keys_.size() + rows.keys_size());
    for (int i = 0; i < rows.keys_size(); ++i) {
      const auto values = View(rows.values()).subspan(i * width_, width_);
      const auto [entry, is_new] = positions_.try_emplace(rows.keys(i), keys_.size());
      if (is_new) {
        keys_.push_back(rows.keys(i));
        values_.insert(values_.end(), values.begin(), values.end());
      } else {
        AddTo(values, &values_[entry->second * width_]);
      }
      if (rows.uses().empty()) continue;
      uses_.resize(keys_.size());
      uses_[entry->second] += rows.uses(i);
    }
  }

  void Divide(size_t divisor) {
    for (float& value : values_) value /= static_cast<float>(divisor);
  }

  Gradient::Rows view() const { return {keys_, values_, uses_}; }

 private:
  size_t width_;
  absl::flat_hash_map<Key, size_t> positions_;
  std::vector<Key> keys_;
  std::vector<float> values_;
  std::vector<uint32_t> uses_;
};

}  // namespace

Partition::Partition(std::shared_ptr<const StoreConfig> config, int id)
    : config_(std::move(config)),
      id_(id),
      dense_size_(config_->dense().SizeIn(id)),
      ledger_(config_->shape()),
      dense_(config_->FirstDense(id)),
      variables_(config_->kernels(), config_->training().seed()) {
  for (int t = 0; t < config_->tables(); ++t) {
    tables_.emplace_back(config_->floats_per_row(t));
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

void Partition::Read(int table, std::span<const Key> keys, Missing missing, float* out) const {
  const size_t width = config_->width(table);
  if (!config_->limits().admits_all()) missing = Missing::kZeros;
  tables_[table].Find(keys, found_);
  for (size_t i = 0; i < keys.size(); ++i, out += width) {
    if (found_[i] != Table::kAbsent) {
      std::copy_n(tables_[table].Read(found_[i]), width, out);
    } else if (missing == Missing::kFirstValue) {
      config_->FirstWeights(table, keys[i], out);
    } else {
      std::fill_n(out, width, 0);
    }
  }
}

Partition::Answer Partition::Offer(const Gradient& gradient, int64_t pulled_version,
                                   int64_t max_staleness) {
  const BatchId& batch = gradient.batch;
  const int next = ledger_.NextIn(batch.epoch, batch.task);
  if (ledger_.Has(batch)) return {pb::Pushed::DUPLICATE, next};
  if (!ledger_.IsNext(batch)) return {pb::Pushed::GAP, next};
  // A version from the future was pulled before this partition was restored.
  if (pulled_version > version_ || pulled_version < version_ - max_staleness) {
    return {pb::Pushed::STALE, next};
  }
  Apply(gradient.tables, gradient.dense,
        config_->training().scale_by_staleness() ? std::max<int64_t>(1, version_ - pulled_version)
                                                 : 1);
  ledger_.Record(batch, gradient.trained, gradient.skipped);
  return {pb::Pushed::ACCEPTED, next + 1};
}

Partition::Answer Partition::Stage(const Gradient& gradient, int64_t pulled_version) {
  const BatchId& batch = gradient.batch;
  const int lane = config_->shape().LaneOf(batch.task);
  const int next = ledger_.NextIn(batch.epoch, batch.task);
  if (pulled_version != version_ || config_->shape().BatchAt(version_, lane) != batch) {
    return {pb::Pushed::STALE, next};
  }
  const auto [entry, is_new] = staged_.try_emplace(lane);
  if (!is_new) return {pb::Pushed::DUPLICATE, next + 1};
  pb::StagedLane& staged = entry->second;
  *staged.mutable_batch() = batch.ToProto();
  staged.set_trained(gradient.trained);
  staged.set_skipped(gradient.skipped);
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
  return config_->shape().sync() && std::ssize(staged_) == config_->shape().LanesAt(version_);
}

void Partition::CommitStep() {
  SHOAL_CHECK(StepIsStaged());
  std::vector<RowSums> sums;
  sums.reserve(tables_.size());
  for (int t = 0; t < config_->tables(); ++t) sums.emplace_back(config_->width(t));
  std::vector<float> dense(dense_size_);
  for (const auto& [lane, staged] : staged_) {
    for (int t = 0; t < config_->tables(); ++t) sums[t].Add(staged.tables(t));
    AddTo(View(staged.dense()), dense.data());
    ledger_.Record(BatchId::From(staged.batch()), staged.trained(), staged.skipped());
  }
  if (config_->training().sparse_reduction() == pb::TrainingSpec::mean) {
    for (RowSums& table : sums) table.Divide(staged_.size());
  }
  std::vector<Gradient::Rows> tables(sums.size());
  std::ranges::transform(sums, tables.begin(), &RowSums::view);
  Apply(tables, dense, /*rate_divisor=*/1);
  staged_.clear();
}

void Partition::Apply(std::span<const Gradient::Rows> tables, std::span<const float> dense,
                      int64_t rate_divisor) {
  for (int t = 0; t < config_->tables(); ++t) ApplyToTable(t, tables[t], rate_divisor);
  float* const share = dense_.data();
  config_->dense_format(id_).Optimize(config_->kernels(), version_, rate_divisor, {&share, 1},
                                      dense.data());
  ++version_;
}

void Partition::ApplyToTable(int table, const Gradient::Rows& gradient, int64_t rate_divisor) {
  Table& rows = tables_[table];
  const RowFormat& format = config_->format(table);
  const RowLimits& limits = config_->limits();
  const bool admits_all = limits.admits_all();
  if (!admits_all) discarded_.assign(rows.floats_per_row(), 0);
  rows.Find(gradient.keys, found_);
  targets_.resize(gradient.keys.size());
  for (size_t i = 0; i < gradient.keys.size(); ++i) {
    const Key key = gradient.keys[i];
    if (found_[i] != Table::kAbsent) {
      targets_[i] = rows.Write(found_[i]);
    } else if (admits_all || limits.Admit(key, gradient.uses[i], config_->seed(table), version_ + 1,
                                          candidates_[table])) {
      targets_[i] = rows.Write(rows.Insert(key));
      config_->FirstWeights(table, key, targets_[i]);
      format.FirstSlots(targets_[i]);
    } else {
      targets_[i] = discarded_.data();
    }
  }
  format.Optimize(config_->kernels(), version_, rate_divisor, targets_, gradient.values.data());
  if (!limits.evicts()) return;
  for (float* row : targets_) row[format.floats()] = RowLimits::Stamp(version_ + 1);
  limits.Evict(id_, version_ + 1, rows, candidates_[table]);
}

void Partition::Pin(SnapshotKind kind) {
  pb::SnapshotRecord::Head& head = pinned_head_.emplace();
  head.set_partition(id_);
  head.set_version(version_);
  *head.mutable_ledger() = ledger_.ToProto();
  Append(std::span<const float>(dense_), *head.mutable_dense());
  if (kind == SnapshotKind::kMove) {
    for (const auto& [lane, staged] : staged_) *head.add_staged() = staged;
  }
  const auto scope = kind == SnapshotKind::kIncrement ? Table::Scope::kChanged : Table::Scope::kAll;
  for (Table& table : tables_) table.Pin(scope);
  for (Table& table : candidates_) table.Pin(scope);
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
      if (table->TakePinned(1 + kChunkFloats / table->floats_per_row(), *chunk.mutable_erased(),
                            *chunk.mutable_rows()))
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
  ledger_ = Ledger(config_->shape(), head.ledger());
  std::ranges::copy(head.dense(), dense_.begin());
  for (const pb::StagedLane& staged : head.staged()) {
    staged_[config_->shape().LaneOf(staged.batch().task())] = staged;
  }
  return absl::OkStatus();
}

absl::Status Partition::LoadChunk(const pb::SnapshotRecord::Chunk& chunk) {
  const pb::Rows& rows = chunk.rows();
  std::vector<Table>& tables = chunk.candidates() ? candidates_ : tables_;
  const bool known = 0 <= chunk.table() && chunk.table() < config_->tables();
  const size_t floats = known ? tables[chunk.table()].floats_per_row() : 0;
  if (!known || std::cmp_not_equal(rows.values_size(), rows.keys_size() * floats)) {
    return Error(absl::StatusCode::kDataLoss,
                 "holds %d values for %d rows of table %d, whose rows have %d", rows.values_size(),
                 rows.keys_size(), chunk.table(), floats);
  }
  tables[chunk.table()].Load(chunk.erased(), rows.keys(), rows.values().data());
  return absl::OkStatus();
}

}  // namespace shoal

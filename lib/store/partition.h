#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "lib/rows/table.h"
#include "lib/store/ledger.h"
#include "lib/store/store_config.h"
#include "lib/variables/variable_store.h"
#include "proto/checkpoint.pb.h"
#include "proto/ps.pb.h"

namespace shoal {

// A view of one batch's gradient for one partition. Its shapes are trusted.
struct Gradient {
  struct Rows {
    std::span<const Key> keys;  // Distinct.
    std::span<const float> values;
    std::span<const uint32_t> uses;     // Of each key, unless all ids are admitted.
    std::span<const Table::Row> found;  // What Read() gave for each key, if that is known.
  };

  BatchId batch;
  int trained = 0;
  int skipped = 0;
  std::vector<Rows> tables;
  std::span<const float> dense;
  Contention contention;
  // These three are as in pb::Push.
  int rate_cuts = 0;
  const pb::BatchPlace* place = nullptr;
  std::span<const double> score_sums;
};

// One share of a model: rows, dense blocks, optimizer slots, version, ledger and a program's
// variables, which only ever change, move or are saved together. Not thread-safe, even to read.
class Partition {
 public:
  struct Answer {
    pb::Pushed::Outcome outcome;
    int next;  // The index needed next from the batch's split.
  };

  // The initial state.
  Partition(std::shared_ptr<const StoreConfig> config, int id);

  const StoreConfig& config() const { return *config_; }
  int64_t version() const { return version_; }
  const Ledger& ledger() const { return ledger_; }
  // Empty but in a stream's partition 0.
  std::span<const double> score_sums() const { return score_sums_; }
  const Table& table(int index) const { return tables_[index]; }
  std::span<const float> dense_weights() const { return {dense_.data(), dense_size_}; }
  const VariableStore& variables() const { return variables_; }
  VariableStore& variables() { return variables_; }
  size_t Rows() const;
  size_t MemoryBytes() const;

  // Writes each key's weights to `out`. It creates no row. An id that has yet to be admitted is
  // zeros. Unless it is null, `found` gets each key's row, by which a gradient is applied sooner.
  enum class Missing { kFirstValue, kZeros };
  void Read(int table, std::span<const Key> keys, Missing missing, float* out,
            Table::Row* found = nullptr) const;

  // Async mode: applies the gradient if its batch is next and it is fresh enough.
  Answer Offer(const Gradient& gradient, int64_t pulled_version, int64_t max_staleness);

  // Sync mode: keeps the gradient for the coming step. Only CommitStep() applies it.
  Answer Stage(const Gradient& gradient, int64_t pulled_version);
  bool StepIsStaged() const;
  void CommitStep();

  // Offer() or Stage(), by the job's mode.
  Answer Take(const Gradient& gradient, int64_t pulled_version, int64_t max_staleness) {
    return config_->is_sync() ? Stage(gradient, pulled_version)
                              : Offer(gradient, pulled_version, max_staleness);
  }

  // Begins a snapshot of the present state, which NextPinned() yields whatever is written later.
  void Pin(SnapshotKind kind);
  void Unpin();
  bool NextPinned(pb::SnapshotRecord& record);

  // Takes in a snapshot's records in order, and then those of its increments. DATA_LOSS if one
  // does not fit this partition.
  absl::Status Load(const pb::SnapshotRecord& record);
  void FinishLoading();

 private:
  // `told` is what the worker has said of a stream's batch, or null.
  pb::BatchPlace PlaceOf(const BatchId& batch, const pb::BatchPlace* told) const;
  void AddScores(std::span<const double> sums);
  void Apply(std::span<const Gradient::Rows> tables, std::span<const float> dense,
             RowFormat::Step step);
  void ApplyToTable(int table, const Gradient::Rows& gradient, const RowFormat::Step& step);
  absl::Status LoadHead(const pb::SnapshotRecord::Head& head);
  absl::Status LoadChunk(const pb::SnapshotRecord::Chunk& chunk);

  std::shared_ptr<const StoreConfig> config_;
  int id_;
  size_t dense_size_;

  int64_t version_ = 0;
  int first_lag_ = 0;
  Ledger ledger_;
  std::vector<double> score_sums_;
  std::vector<Table> tables_;
  std::vector<Table> candidates_;  // By table: the ids that wait for admission.
  std::vector<float> dense_;
  std::map<int, pb::StagedLane> staged_;     // By lane.
  std::map<int, pb::StagedLane> committed_;  // Kept for their buffers.
  VariableStore variables_;

  std::optional<pb::SnapshotRecord::Head> pinned_head_;
};

}  // namespace shoal

#include "serve/web/live_partition.h"

#include <cstring>
#include <mutex>

#include "lib/base/repeated.h"
#include "lib/base/status.h"

namespace shoal {

LivePartition::LivePartition(const StoreConfig& config, int id) : config_(config), id_(id) {
  for (int t = 0; t < config.tables(); ++t) tables_.emplace_back(config.width(t));
}

// A merged increment has every row that changed in its saves, so it serves from any of those on.
std::optional<int> LivePartition::CountCovered(const State& state, int64_t era,
                                               const pb::Snapshot& snapshot) {
  if (state.attempt == 0 || state.era != era) return std::nullopt;
  const auto& files = snapshot.files();
  const auto next = std::ranges::upper_bound(files, state.attempt, {}, &pb::StoredFile::attempt);
  if (next == files.begin()) return std::nullopt;
  const bool follows =
      std::prev(next)->attempt() == state.attempt || (next != files.end() && next->is_merged());
  return follows ? std::optional(next - files.begin()) : std::nullopt;
}

absl::Status LivePartition::Stage(const Output& output, const pb::Checkpoint& checkpoint) {
  const pb::Snapshot& snapshot = checkpoint.snapshots(id_);
  std::optional<int> covered = CountCovered(staged_, checkpoint.era(), snapshot);
  if (!covered) {
    DropStaged();
    covered = CountCovered(folded_, checkpoint.era(), snapshot);
  }
  for (int i = covered.value_or(0); i < snapshot.files_size(); ++i) {
    if (absl::Status read = StageFile(output, snapshot.files(i), i == 0); !read.ok()) {
      DropStaged();
      return read;
    }
    staged_.attempt = snapshot.files(i).attempt();
  }
  staged_.era = checkpoint.era();
  return absl::OkStatus();
}

// Of a base, only what differs from the rows is staged, so it takes little memory too.
absl::Status LivePartition::StageFile(const Output& output, const pb::StoredFile& file,
                                      bool is_base) {
  std::vector<std::vector<bool>> seen;
  seen.reserve(tables_.size());
  for (const LiveTable& table : tables_) seen.emplace_back(is_base ? table.rows.size() : 0);
  const auto take = [&](const pb::SnapshotRecord& record) {
    if (record.has_head()) {
      const size_t size = config_.dense().SizeIn(id_);
      if (record.head().partition() != id_ || std::cmp_less(record.head().dense_size(), size))
        return Error(absl::StatusCode::kDataLoss, "%s is not of partition %d", file.name(), id_);
      staged_.dense.assign(record.head().dense().begin(),
                           record.head().dense().begin() + static_cast<ptrdiff_t>(size));
    }
    if (!record.has_chunk() || record.chunk().candidates()) return absl::OkStatus();
    SHOAL_RETURN_IF_ERROR(config_.CheckChunk(record.chunk()));
    StageChunk(record.chunk(), is_base ? &seen[record.chunk().table()] : nullptr);
    return absl::OkStatus();
  };
  SHOAL_RETURN_IF_ERROR(output.ReadSection(file, take));
  for (size_t t = 0; t < tables_.size(); ++t) {
    for (Table::Row row = 0; row < seen[t].size(); ++row) {
      if (!seen[t][row]) tables_[t].erased.insert(tables_[t].rows.KeyAt(row));
    }
  }
  return absl::OkStatus();
}

void LivePartition::StageChunk(const pb::SnapshotRecord::Chunk& chunk, std::vector<bool>* seen) {
  LiveTable& table = tables_[chunk.table()];
  for (const Key key : chunk.erased()) {
    table.staged.EraseKey(key);
    table.erased.insert(key);
  }
  const std::span<const Key> keys = View(chunk.rows().keys());
  const size_t bytes = config_.width(chunk.table()) * sizeof(float);
  for (size_t i = 0; i < keys.size(); ++i) {
    const float* weights = &View(chunk.rows().values())[i * config_.floats_per_row(chunk.table())];
    if (const Table::Row old = seen != nullptr ? table.rows.Find(keys[i]) : Table::kAbsent;
        old != Table::kAbsent) {
      (*seen)[old] = true;
      if (std::memcmp(table.rows.Read(old), weights, bytes) == 0) continue;
    }
    table.erased.erase(keys[i]);
    const Table::Row row = table.staged.Find(keys[i]);
    std::memcpy(table.staged.Write(row == Table::kAbsent ? table.staged.Insert(keys[i]) : row),
                weights, bytes);
  }
}

void LivePartition::Fold() {
  constexpr size_t kRowsAtOnce = 64;  // So that no reader waits for long.
  std::vector<Key> keys;
  std::vector<Table::Row> absent;
  for (LiveTable& table : tables_) {
    const size_t floats = table.rows.floats_per_row();
    keys.assign(table.erased.begin(), table.erased.end());
    for (size_t i = 0; i < keys.size();) {
      const std::unique_lock lock(mutex_);
      for (const size_t end = std::min(keys.size(), i + kRowsAtOnce); i < end; ++i)
        table.rows.EraseKey(keys[i]);
    }
    keys.clear();
    absent.clear();
    for (Table::Row row = 0; row < table.staged.size(); ++row)
      keys.push_back(table.staged.KeyAt(row));
    table.rows.FindEach(keys, [&](size_t i, Table::Row row) {
      if (row == Table::kAbsent) return absent.push_back(i);
      std::copy_n(table.staged.Read(i), floats, table.rows.Write(row));
    });
    for (size_t i = 0; i < absent.size();) {
      const std::unique_lock lock(mutex_);
      for (const size_t end = std::min(absent.size(), i + kRowsAtOnce); i < end; ++i)
        std::copy_n(table.staged.Read(absent[i]), floats,
                    table.rows.Write(table.rows.Insert(keys[absent[i]])));
    }
  }
  folded_ = staged_;
}

void LivePartition::DropStaged() {
  for (LiveTable& table : tables_) {
    table.staged = Table(table.rows.floats_per_row());
    table.erased = {};
  }
  staged_ = folded_;
}

const float* LivePartition::LiveTable::LookupStaged(Key key) const {
  if (const float* row = staged.Lookup(key); row != nullptr) return row;
  return erased.contains(key) ? nullptr : rows.Lookup(key);
}

void LivePartition::Read(Seen seen, int table, std::span<const Key> keys, float* rows) const {
  const LiveTable& own = tables_[table];
  const size_t width = own.rows.floats_per_row();
  const auto put = [&](size_t i, const float* row) {
    row != nullptr ? std::copy_n(row, width, rows + i * width)
                   : std::fill_n(rows + i * width, width, 0);
  };
  if (seen == Seen::kFolded) {
    return own.rows.FindEach(keys, [&](size_t i, Table::Row row) {
      put(i, row == Table::kAbsent ? nullptr : own.rows.Read(row));
    });
  }
  const std::shared_lock lock(mutex_);
  for (size_t i = 0; i < keys.size(); ++i) put(i, own.LookupStaged(keys[i]));
}

bool LivePartition::HasRow(Seen seen, Key key) const {
  std::shared_lock lock(mutex_, std::defer_lock);
  if (seen == Seen::kStaged) lock.lock();
  return std::ranges::any_of(tables_, [&](const LiveTable& table) {
    return (seen == Seen::kStaged ? table.LookupStaged(key) : table.rows.Lookup(key)) != nullptr;
  });
}

}  // namespace shoal

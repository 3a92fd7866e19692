#include "lib/checkpoint/snapshot_merge.h"

#include <map>

#include "absl/container/flat_hash_set.h"
#include "lib/base/repeated.h"
#include "lib/base/status.h"

namespace shoal {
namespace {

// Goes through a run from its newest file to its oldest, and passes on the first word on each key.
class RunMerger {
 public:
  RunMerger(const pb::PsOrders::Merge::Run& run, RecordWriter& writer)
      : run_(run), writer_(writer) {}

  absl::Status Take(const pb::SnapshotRecord& record, int file) {
    if (record.has_head())
      return file == run_.files_size() - 1 ? writer_.Append(record) : absl::OkStatus();
    const pb::SnapshotRecord::Chunk& chunk = record.chunk();
    Keys& keys = tables_[{chunk.table(), chunk.candidates()}];
    keys.erased.insert(keys.erased.end(), chunk.erased().begin(), chunk.erased().end());

    const pb::Rows& rows = chunk.rows();
    pb::Rows& kept = *Begin({chunk.table(), chunk.candidates()}).mutable_rows();
    const bool is_base = file == 0 && run_.has_base();
    for (size_t i = 0; const Key key : rows.keys()) {
      const size_t width = rows.values_size() / rows.keys_size();
      const std::span<const float> values = View(rows.values()).subspan(i++ * width, width);
      if (is_base ? keys.settled.contains(key) : !keys.settled.insert(key).second) continue;
      kept.add_keys(key);
      Append(values, *kept.mutable_values());
    }
    return kept.keys().empty() ? absl::OkStatus() : writer_.Append(merged_);
  }

  // A file's erasures come before its rows, so here they count after them. An increment keeps them
  // all, since a server may have seen a row that came and went within the run.
  absl::Status EndFile() {
    for (auto& [table, keys] : tables_) {
      pb::SnapshotRecord::Chunk& chunk = Begin(table);
      for (const Key key : std::exchange(keys.erased, {})) {
        if (keys.settled.insert(key).second && !run_.has_base()) chunk.add_erased(key);
      }
      if (!chunk.erased().empty()) SHOAL_RETURN_IF_ERROR(writer_.Append(merged_));
    }
    return absl::OkStatus();
  }

 private:
  using TableId = std::pair<int, bool>;  // The second is true for the ids that await admission.
  struct Keys {
    absl::flat_hash_set<Key> settled;  // By a newer file.
    std::vector<Key> erased;           // By the present one.
  };

  pb::SnapshotRecord::Chunk& Begin(TableId table) {
    pb::SnapshotRecord::Chunk& chunk = *merged_.mutable_chunk();
    chunk.set_table(table.first);
    chunk.set_candidates(table.second);
    chunk.clear_erased();
    chunk.mutable_rows()->Clear();
    return chunk;
  }

  const pb::PsOrders::Merge::Run& run_;
  RecordWriter& writer_;
  std::map<TableId, Keys> tables_;
  pb::SnapshotRecord merged_;
};

}  // namespace

absl::StatusOr<std::vector<pb::StoredFile>> MergeSnapshots(const Output& output,
                                                           const pb::PsOrders::Merge& merge,
                                                           const std::function<bool()>& wanted) {
  SHOAL_ASSIGN_OR_RETURN(RecordWriter writer, output.CreateSnapshot(Output::MergedName(
                                                  merge.runs(0).partition(), merge.attempt())));
  std::vector<pb::StoredFile> sections;
  for (const pb::PsOrders::Merge::Run& run : merge.runs()) {
    RunMerger merger(run, writer);
    for (int file = run.files_size(); file-- > 0;) {
      SHOAL_RETURN_IF_ERROR(output.ReadSection(run.files(file), [&](const auto& record) {
        return wanted() ? merger.Take(record, file) : absl::CancelledError();
      }));
      SHOAL_RETURN_IF_ERROR(merger.EndFile());
    }
    pb::StoredFile& section = sections.emplace_back(writer.EndSection());
    section.set_attempt(run.files().rbegin()->attempt());
    section.set_is_merged(true);
  }
  SHOAL_RETURN_IF_ERROR(writer.Publish());
  return sections;
}

}  // namespace shoal

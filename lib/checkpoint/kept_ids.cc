#include "lib/checkpoint/kept_ids.h"

#include <ranges>

#include "absl/container/flat_hash_map.h"
#include "lib/base/hash.h"
#include "lib/base/log.h"
#include "lib/base/status.h"
#include "lib/data/features/features.h"
#include "lib/model/settings.h"

namespace shoal {
namespace {

pb::Candidates CandidatesIn(const pb::KeptIds& some) {
  pb::Candidates all;
  for (const pb::KeptIds::Id& id : some.ids()) {
    all.add_ids(HashBytes(id.text()));
    all.add_counts(1);
    all.add_names(id.text());
    for (const uint32_t end : id.ends()) all.add_ends(all.keys_size() + end);
    all.mutable_numerics()->MergeFrom(id.numerics());
    all.mutable_keys()->MergeFrom(id.keys());
    all.mutable_weights()->MergeFrom(id.weights());
  }
  return all;
}

// Which ids of a merge's files still have rows. It holds their keys, and none of the model's
// others.
class LiveIds {
 public:
  void Note(const pb::KeptIds& some) {
    for (const pb::KeptIds::Id& id : some.ids()) {
      tables_[id.key()] = 0;
      if (some.are_candidates()) candidates_.insert(id.key());
    }
  }

  void Apply(const pb::SnapshotRecord::Chunk& chunk) {
    if (chunk.candidates()) return;
    // Tables beyond so many share the last bit, which none of them clears.
    const uint64_t bit = uint64_t{1} << std::min(chunk.table(), kOwnBits);
    for (const Key key : chunk.erased()) {
      if (const auto found = tables_.find(key); found != tables_.end() && chunk.table() < kOwnBits)
        found->second &= ~bit;
    }
    for (const Key key : chunk.rows().keys()) {
      if (const auto found = tables_.find(key); found != tables_.end()) found->second |= bit;
    }
  }

  bool HasRow(Key key) const {
    const auto found = tables_.find(key);
    return found != tables_.end() && found->second != 0;
  }
  bool AnyCandidateHasRow() const {
    return std::ranges::any_of(candidates_, [this](Key key) { return HasRow(key); });
  }

 private:
  static constexpr int kOwnBits = 63;

  absl::flat_hash_map<Key, uint64_t> tables_;  // A bit for each table that has the key's row.
  absl::flat_hash_set<Key> candidates_;
};

// Absent if a snapshot is damaged, which the merge of that snapshot reports.
absl::StatusOr<std::optional<LiveIds>> FindLiveIds(const Output& output,
                                                   const pb::PsOrders::Merge& merge,
                                                   std::span<const pb::StoredFile> files,
                                                   const std::function<bool()>& wanted) {
  if (merge.rows_of_ids().empty()) return std::nullopt;
  LiveIds live;
  SHOAL_RETURN_IF_ERROR(ReadIdFiles(output, files, std::bind_front(&LiveIds::Note, &live)));
  for (const pb::Snapshot& snapshot : merge.rows_of_ids()) {
    absl::Status read = output.ReadSnapshot(snapshot, [&](const pb::SnapshotRecord& record) {
      live.Apply(record.chunk());
      return wanted() ? absl::OkStatus() : absl::CancelledError();
    });
    if (absl::IsDataLoss(read)) return std::nullopt;
    SHOAL_RETURN_IF_ERROR(read);
  }
  return live;
}

}  // namespace

pb::KeptIds::Id* IdWriter::Begin(Key key, std::string_view table, bool is_candidate) {
  constexpr int kIdsInRecord = 16384;
  if (!met_.at(is_candidate ? 1 : 0).insert(key).second) return nullptr;
  const auto [place, is_new] = unwritten_.try_emplace({std::string(table), is_candidate});
  pb::KeptIds& some = place->second;
  if (is_new) {
    some.set_table(place->first.first);
    some.set_are_candidates(is_candidate);
  }
  if (some.ids_size() == kIdsInRecord) {
    if (error_.ok()) error_ = Write(some);
    some.clear_ids();
  }
  pb::KeptIds::Id* const id = some.add_ids();
  id->set_key(key);
  return id;
}

absl::Status IdWriter::Write(const pb::KeptIds& some) {
  if (!writer_) {
    SHOAL_ASSIGN_OR_RETURN(writer_, output_.CreateIdFile(name_));
  }
  return writer_.value().Append(some);
}

void IdWriter::AddId(Key key, std::string_view table, std::string_view id) {
  if (pb::KeptIds::Id* const kept = Begin(key, table, /*is_candidate=*/false))
    kept->set_text(std::string(id));
}

void IdWriter::AddCandidates(const Catalog& catalog, const std::string& table) {
  for (size_t i = 0; i < catalog.size(); ++i) {
    pb::KeptIds::Id* const id = Begin(KeyOf(table, catalog.NameOf(i)), table, true);
    if (id == nullptr) continue;
    pb::Candidates one = catalog.Part(i, 1);
    id->set_text(catalog.NameOf(i));
    id->mutable_numerics()->Swap(one.mutable_numerics());
    id->mutable_ends()->Swap(one.mutable_ends());
    id->mutable_keys()->Swap(one.mutable_keys());
    id->mutable_weights()->Swap(one.mutable_weights());
  }
}

void IdWriter::AddSome(const pb::KeptIds& some, const std::function<bool(Key)>& is_wanted) {
  for (const pb::KeptIds::Id& id : some.ids()) {
    if (!is_wanted(id.key())) continue;
    if (pb::KeptIds::Id* const kept = Begin(id.key(), some.table(), some.are_candidates()))
      *kept = id;
  }
}

absl::StatusOr<pb::StoredFile> IdWriter::Finish() {
  SHOAL_RETURN_IF_ERROR(error_);
  for (const auto& [table, some] : unwritten_) SHOAL_RETURN_IF_ERROR(Write(some));
  if (!writer_) return pb::StoredFile();
  pb::StoredFile file = writer_->EndSection();
  // A task that is tried again after an outage writes the very same bytes.
  if (absl::Status published = writer_->Publish(); !absl::IsAlreadyExists(published))
    SHOAL_RETURN_IF_ERROR(published);
  return file;
}

std::vector<pb::StoredFile> IdFilesOf(const pb::CommitRecord& commit_record) {
  std::vector files(commit_record.id_files().begin(), commit_record.id_files().end());
  for (const pb::DataFile& file : commit_record.files()) {
    if (file.has_ids()) files.push_back(file.ids());
  }
  for (const pb::Portion& portion : commit_record.stream().portions()) {
    if (portion.has_ids() &&
        portion.cut().first_split() < commit_record.checkpoint().untouched_from())
      files.push_back(portion.ids());
  }
  return files;
}

absl::Status ReadIdFiles(const Output& output, std::span<const pb::StoredFile> files,
                         const std::function<void(const pb::KeptIds&)>& take) {
  for (const pb::StoredFile& file : std::views::reverse(files)) {
    absl::Status read = output.ReadIdFile(file, [&](const pb::KeptIds& some) {
      if (!file.is_skipped() || !some.are_candidates()) take(some);
      return absl::OkStatus();
    });
    if (!absl::IsDataLoss(read)) {
      SHOAL_RETURN_IF_ERROR(read);
      continue;
    }
    SHOAL_ASSIGN_OR_RETURN(const Output::Contents kept, output.Read());
    if (std::ranges::none_of(kept.commit_records, [&](const pb::CommitRecord& commit_record) {
          return std::ranges::count(IdFilesOf(commit_record), file.name(), &pb::StoredFile::name) >
                 0;
        }))
      return read;
    LogWarning("%s; going on without the ids or candidates that only it had", read.message());
  }
  return absl::OkStatus();
}

bool ListsCandidatesAsTheyCome(const pb::CommitRecord& commit_record) {
  const pb::JobSpec& spec = commit_record.job().spec();
  return IsRetrieval(spec) && IsStream(spec) && !commit_record.has_catalog();
}

absl::StatusOr<Catalog> ReadStreamCandidates(const Output& output,
                                             const pb::CommitRecord& commit_record,
                                             int64_t first_split) {
  std::vector<pb::StoredFile> files;
  for (const pb::StoredFile& file : commit_record.id_files()) {
    if (first_split == 0 || std::cmp_greater(file.attempt(), first_split)) files.push_back(file);
  }
  Catalog catalog(SettingsOf(commit_record.job().spec(), commit_record.blueprint().statistics()));
  SHOAL_RETURN_IF_ERROR(ReadIdFiles(output, files, [&](const pb::KeptIds& some) {
    if (some.are_candidates()) catalog.Merge(CandidatesIn(some));
  }));
  return catalog;
}

std::vector<bool> FindEvicted(const Catalog& catalog, const pb::JobSpec& spec,
                              const std::function<bool(Key)>& has_row) {
  std::vector<bool> evicted(catalog.size());
  if (!IsStream(spec) || !spec.model().has_eviction()) return evicted;
  const std::string table = Features(spec).CandidateTable();
  for (size_t i = 0; i < catalog.size(); ++i)
    evicted[i] = !has_row(KeyOf(table, catalog.NameOf(i)));
  if (std::ranges::count(evicted, false) == 0) evicted.flip();
  return evicted;
}

absl::StatusOr<pb::StoredFile> MergeIdFiles(const Output& output, const pb::PsOrders::Merge& merge,
                                            const std::function<bool()>& wanted) {
  const std::vector files(merge.id_files().begin(), merge.id_files().end());
  SHOAL_ASSIGN_OR_RETURN(const auto live, FindLiveIds(output, merge, files, wanted));
  const bool keeps_candidates = !live || !live->AnyCandidateHasRow();
  IdWriter writer(output, absl::StrFormat("merged-ids-%x", merge.attempt()));
  SHOAL_RETURN_IF_ERROR(ReadIdFiles(output, files, [&](const pb::KeptIds& some) {
    const bool keeps_all = some.are_candidates() ? keeps_candidates : !live;
    writer.AddSome(some, [&](Key key) { return keeps_all || live->HasRow(key); });
  }));
  if (!wanted()) return absl::CancelledError();
  SHOAL_ASSIGN_OR_RETURN(pb::StoredFile merged, writer.Finish());
  merged.set_attempt(files.back().attempt());
  merged.set_is_merged(true);
  return merged;
}

}  // namespace shoal

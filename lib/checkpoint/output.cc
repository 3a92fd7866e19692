#include "lib/checkpoint/output.h"

#include <algorithm>
#include <map>

#include <array>
#include "lib/base/log.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/spec/epoch_shape.h"
#include "lib/spec/job_status.h"

namespace shoal {
namespace {

void UpgradeLedgers(pb::CommitRecord& commit_record) {
  const EpochShape shape(commit_record.blueprint().shape());
  if (commit_record.has_checkpoint())
    shape.Upgrade(*commit_record.mutable_checkpoint()->mutable_ledger());
  if (commit_record.has_best()) shape.Upgrade(*commit_record.mutable_best()->mutable_ledger());
  for (pb::NamedCheckpoint& named : *commit_record.mutable_saved())
    shape.Upgrade(*named.mutable_checkpoint()->mutable_ledger());
}

// Format versions 1 and 2 knew only the first rules, and so did not say.
void NameValueRules(pb::JobSpec& spec) {
  if (spec.has_data() && !spec.data().has_value_rules()) spec.mutable_data()->set_value_rules(1);
}

// Format version 2 has the number of early stopping's metric, in a field that is now reserved.
void NameWatchedMetric(pb::JobSpec& spec) {
  constexpr std::array kByNumber = {"auc", "prAuc", "logLoss", "accuracy", "rmse", "mae"};
  if (spec.training().early_stopping().unknown_fields().empty()) return;
  pb::EarlyStoppingSpec& stopping = *spec.mutable_training()->mutable_early_stopping();
  stopping.set_metric(kByNumber.at(stopping.unknown_fields().field(0).varint() - 1));
  stopping.mutable_unknown_fields()->Clear();
}

}  // namespace

absl::StatusOr<Output::Contents> Output::Read(size_t most_commit_records) const {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListCheckpoints());
  Contents contents;
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    contents.has_snapshots = contents.has_snapshots || name->starts_with("snapshot-");
    if (CommitRecordNumber(*name) == 0) continue;
    if (contents.commit_records.size() == most_commit_records) break;
    contents.highest_number = std::max(contents.highest_number, CommitRecordNumber(*name));
    pb::CommitRecord commit_record;
    const absl::Status read = ReadRecords(*files_, PathOf(*name), 0, FileKind::kCommitRecord,
                                          commit_record, absl::OkStatus)
                                  .status();
    if (absl::IsDataLoss(read)) {
      // A running master may have retired it since the listing.
      if (absl::IsNotFound(files_->Stat(PathOf(*name)).status())) {
        SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> now, ListCheckpoints());
        if (now != names) return Read(most_commit_records);
      }
      if (contents.commit_records.empty()) contents.damage.push_back(read);
      continue;
    }
    SHOAL_RETURN_IF_ERROR(read);
    UpgradeLedgers(commit_record);
    NameValueRules(*commit_record.mutable_job()->mutable_spec());
    NameWatchedMetric(*commit_record.mutable_job()->mutable_spec());
    if (contents.commit_records.empty() ||
        HoldsEarlierCheckpoint(commit_record, contents.commit_records.back())) {
      contents.commit_records.push_back(std::move(commit_record));
    }
  }
  return contents;
}

absl::StatusOr<Output::Missing> Output::FindMissing(const pb::CommitRecord& commit_record) const {
  auto listed = files_->ListWithInfo(PathOf(""));
  if (absl::IsNotFound(listed.status())) listed.emplace();
  SHOAL_RETURN_IF_ERROR(listed.status());
  // A successor deletes what it no longer needs, which is no loss.
  if (std::ranges::any_of(*listed, [&](const auto& entry) {
        return CommitRecordNumber(entry.first) >= commit_record.number();
      }))
    return Overtaken();

  absl::Status error;
  const auto is_missing = [&](const pb::StoredFile& file) {
    const auto entry = listed->find(file.name());
    if (entry == listed->end()) return true;
    std::optional<FileInfo>& info = entry->second;
    if (!info) {
      const absl::StatusOr<FileInfo> found = files_->Stat(PathOf(file.name()));
      if (!absl::IsNotFound(found.status())) error.Update(found.status());
      info = found.value_or(FileInfo());
    }
    return info->size < file.offset() + file.size();
  };
  const auto first_missing = [&](const pb::Checkpoint& checkpoint) -> std::optional<std::string> {
    for (const pb::Snapshot& snapshot : checkpoint.snapshots()) {
      const auto file = std::ranges::find_if(snapshot.files(), is_missing);
      if (file != snapshot.files().end()) return PathOf(file->name());
    }
    return std::nullopt;
  };
  Missing missing{.of_checkpoint = first_missing(commit_record.checkpoint()),
                  .of_best = first_missing(commit_record.best()).has_value(),
                  .of_evaluations = is_missing(commit_record.earlier_evaluations())};
  SHOAL_RETURN_IF_ERROR(error);
  return missing;
}

absl::Status Output::Commit(const pb::CommitRecord& commit_record) const {
  const std::string path = PathOf(CommitRecordName(commit_record.number()));
  SHOAL_ASSIGN_OR_RETURN(RecordWriter writer,
                         RecordWriter::Create(*files_, path, FileKind::kCommitRecord));
  SHOAL_RETURN_IF_ERROR(writer.Append(commit_record));
  const absl::Status written = writer.Finish().status();

  // The number may have been free only because a later master has already retired it.
  SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListCheckpoints());
  const bool overtaken = std::ranges::any_of(names, [&](const std::string& name) {
    return CommitRecordNumber(name) > commit_record.number();
  });
  // A rival that has won the number sweeps our draft away.
  const bool swept_away =
      absl::IsNotFound(written) &&
      std::ranges::binary_search(names, CommitRecordName(commit_record.number()));
  if (overtaken || swept_away || absl::IsAlreadyExists(written)) {
    if (written.ok()) files_->Remove(path).IgnoreError();
    return Overtaken();
  }
  SHOAL_RETURN_IF_ERROR(written);
  if (const absl::Status swept = Sweep(commit_record, names); !swept.ok()) {
    LogWarning("old checkpoints stay for now: %s", swept.message());
  }
  return absl::OkStatus();
}

absl::Status Output::Overtaken() const {
  return Error(absl::StatusCode::kAborted, "another master has taken over %s", folder_);
}

absl::Status Output::Sweep(const pb::CommitRecord& newest, std::vector<std::string> names) const {
  const auto read = [&](const std::string& name) -> absl::StatusOr<pb::CommitRecord> {
    pb::CommitRecord older;
    SHOAL_RETURN_IF_ERROR(
        ReadRecords(*files_, PathOf(name), 0, FileKind::kCommitRecord, older, absl::OkStatus)
            .status());
    return older;
  };
  SHOAL_ASSIGN_OR_RETURN(const auto uploads, files_->ListUploads(PathOf("")));
  names.insert(names.end(), uploads.begin(), uploads.end());
  std::ranges::sort(names);
  SHOAL_ASSIGN_OR_RETURN(const auto unneeded, retention_->FindUnneeded(newest, names, read));
  absl::Status all;
  for (const std::string& name : unneeded) {
    absl::Status removed = files_->Remove(PathOf(name));
    // A commit record that stays needs its files. Any other file holds up none of the rest.
    if (!removed.ok() && (CommitRecordNumber(name) != 0 || absl::IsUnavailable(removed)))
      return removed;
    all.Update(removed);
  }
  return all;
}

absl::StatusOr<pb::StoredFile> Output::WriteIndex(const pb::DataIndex& index, Serial serial) const {
  SHOAL_ASSIGN_OR_RETURN(
      RecordWriter writer,
      RecordWriter::Create(*files_, PathOf(absl::StrFormat("index-%x", serial)), FileKind::kIndex));
  for (const pb::FileIndex& file : index.files()) SHOAL_RETURN_IF_ERROR(writer.Append(file));
  return writer.Finish();
}

absl::StatusOr<pb::DataIndex> Output::ReadIndex(const pb::StoredFile& stored) const {
  pb::DataIndex index;
  pb::FileIndex file;
  SHOAL_RETURN_IF_ERROR(ReadStored(stored, FileKind::kIndex, file, [&] {
    index.add_files()->Swap(&file);
    return absl::OkStatus();
  }));
  return index;
}

absl::StatusOr<pb::StoredFile> Output::WriteCatalog(const Catalog& catalog, Serial serial) const {
  constexpr size_t kCandidatesInRecord = 16384;
  const std::string path = PathOf(absl::StrFormat("catalog-%x", serial));
  SHOAL_ASSIGN_OR_RETURN(RecordWriter writer,
                         RecordWriter::Create(*files_, path, FileKind::kCatalog));
  for (size_t first = 0; first < catalog.size(); first += kCandidatesInRecord)
    SHOAL_RETURN_IF_ERROR(writer.Append(catalog.Part(first, kCandidatesInRecord)));
  return writer.Finish();
}

absl::StatusOr<Catalog> Output::ReadCatalog(const pb::StoredFile& stored,
                                            const ModelSettings& settings) const {
  Catalog catalog(settings);
  pb::Candidates part;
  SHOAL_RETURN_IF_ERROR(ReadStored(stored, FileKind::kCatalog, part, [&] {
    catalog.Merge(part);
    return absl::OkStatus();
  }));
  return catalog;
}

absl::StatusOr<RecordWriter> Output::CreateIdFile(const std::string& name) const {
  return RecordWriter::Create(*files_, PathOf(name), FileKind::kIds);
}

absl::Status Output::ReadIdFile(const pb::StoredFile& stored,
                                const std::function<absl::Status(const pb::KeptIds&)>& take) const {
  pb::KeptIds record;
  return ReadStored(stored, FileKind::kIds, record, [&] { return take(record); });
}

std::string Output::ScoresName(Serial assignment) {
  return absl::StrFormat("scores-%x", assignment);
}

absl::StatusOr<pb::StoredFile> Output::WriteEvaluations(const pb::EvaluationList& list,
                                                        Serial serial) const {
  const std::string path = PathOf(absl::StrFormat("evaluations-%x", serial));
  SHOAL_ASSIGN_OR_RETURN(RecordWriter writer,
                         RecordWriter::Create(*files_, path, FileKind::kEvaluations));
  SHOAL_RETURN_IF_ERROR(writer.Append(list));
  return writer.Finish();
}

absl::StatusOr<pb::EvaluationList> Output::ReadEvaluations(const pb::StoredFile& stored) const {
  pb::EvaluationList list;
  SHOAL_RETURN_IF_ERROR(ReadStored(stored, FileKind::kEvaluations, list, absl::OkStatus));
  return list;
}

absl::StatusOr<pb::StoredFile> Output::WriteTakenFiles(std::span<const pb::TakenFile* const> files,
                                                       Serial serial) const {
  constexpr int kFilesInRecord = 16384;
  const std::string path = PathOf(absl::StrFormat("taken-%x", serial));
  SHOAL_ASSIGN_OR_RETURN(RecordWriter writer,
                         RecordWriter::Create(*files_, path, FileKind::kTakenFiles));
  pb::TakenFiles some;
  for (const pb::TakenFile* file : files) {
    *some.add_files() = *file;
    if (some.files_size() < kFilesInRecord) continue;
    SHOAL_RETURN_IF_ERROR(writer.Append(some));
    some.Clear();
  }
  SHOAL_RETURN_IF_ERROR(writer.Append(some));
  return writer.Finish();
}

absl::Status Output::ReadTakenFiles(const pb::StoredFile& stored,
                                    const std::function<void(const pb::TakenFile&)>& take) const {
  pb::TakenFiles some;
  return ReadStored(stored, FileKind::kTakenFiles, some, [&] {
    std::ranges::for_each(some.files(), take);
    return absl::OkStatus();
  });
}

absl::StatusOr<bool> Output::HasCopies(const pb::CommitRecord& commit_record) const {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListCheckpoints());
  return std::ranges::all_of(commit_record.files(), [&](const pb::DataFile& file) {
    return !file.has_copy() ||
           (file.copy().has_batches() && std::ranges::binary_search(names, file.copy().name()));
  });
}

absl::Status Output::RemoveCopies() const {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListCheckpoints());
  for (const std::string& name : names) {
    if (name.starts_with("copy-")) SHOAL_RETURN_IF_ERROR(files_->Remove(PathOf(name)));
  }
  return absl::OkStatus();
}

std::string Output::SnapshotName(int partition, Serial ownership, Serial attempt) {
  return absl::StrFormat("snapshot-%05d-%x-%x", partition, ownership, attempt);
}

std::string Output::MergedName(int partition, Serial attempt) {
  return absl::StrFormat("merged-%05d-%x", partition, attempt);
}

absl::StatusOr<RecordWriter> Output::CreateSnapshot(const std::string& name) const {
  return RecordWriter::Create(*files_, PathOf(name), FileKind::kSnapshot);
}

absl::Status Output::ReadSnapshot(
    const pb::Snapshot& snapshot,
    const std::function<absl::Status(const pb::SnapshotRecord&)>& take) const {
  for (const pb::StoredFile& file : snapshot.files())
    SHOAL_RETURN_IF_ERROR(ReadSection(file, take));
  return absl::OkStatus();
}

absl::Status Output::ReadSection(
    const pb::StoredFile& file,
    const std::function<absl::Status(const pb::SnapshotRecord&)>& take) const {
  pb::SnapshotRecord record;
  return ReadStored(file, FileKind::kSnapshot, record, [&] { return take(record); });
}

absl::Status Output::Verify(const pb::Checkpoint& checkpoint) const {
  for (const pb::Snapshot& snapshot : checkpoint.snapshots())
    SHOAL_RETURN_IF_ERROR(ReadSnapshot(snapshot, [](const auto&) { return absl::OkStatus(); }));
  return absl::OkStatus();
}

absl::Status Output::WriteStatus(const pb::JobStatus& status) const {
  const std::string path = JoinPath(folder_, "status.json");
  absl::Status written = files_->Replace(path, ToJsonText(status, 2) + "\n");
  if (!absl::IsResourceExhausted(written) || !HasEnded(status)) return written;
  SHOAL_RETURN_IF_ERROR(files_->Remove(path));
  return files_->Replace(path, ToJsonText(status) + "\n");
}

absl::StatusOr<pb::JobStatus> Output::ReadStatus() const {
  const std::string path = JoinPath(folder_, "status.json");
  SHOAL_ASSIGN_OR_RETURN(const std::string text, files_->ReadAll(path));
  pb::JobStatus status;
  SHOAL_RETURN_IF_ERROR(Within(path, FromOwnJsonText(text, status)));
  return status;
}

std::string Output::PathOf(const std::string& name) const {
  return JoinPath(JoinPath(folder_, "checkpoints"), name);
}

absl::StatusOr<std::vector<std::string>> Output::ListCheckpoints() const {
  absl::StatusOr<std::vector<std::string>> names = files_->List(JoinPath(folder_, "checkpoints"));
  if (absl::IsNotFound(names.status())) return std::vector<std::string>();
  return names;
}

absl::Status Output::ReadStored(const pb::StoredFile& stored, FileKind kind,
                                google::protobuf::MessageLite& record,
                                const std::function<absl::Status()>& on_record) const {
  const std::string path = PathOf(stored.name());
  SHOAL_ASSIGN_OR_RETURN(const uint64_t checksum,
                         ReadRecords(*files_, path, stored.offset(), kind, record, on_record));
  if (checksum == stored.checksum()) return absl::OkStatus();
  return Error(absl::StatusCode::kDataLoss, "%s is not the file that its commit record names",
               path);
}

}  // namespace shoal

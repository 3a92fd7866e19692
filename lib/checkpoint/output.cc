#include "lib/checkpoint/output.h"

#include <algorithm>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "lib/base/log.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/spec/epoch_shape.h"

namespace shoal {
namespace {

std::string CommitRecordName(int64_t number) { return absl::StrFormat("manifest-%010d", number); }

std::string WithoutDraftMark(const std::string& name) {
  return name.substr(0, name.find(FileSystem::kUnpublishedMark));
}

// 0 for any other file.
int64_t CommitRecordNumber(const std::string& name) {
  absl::string_view digits = name;
  int64_t number = 0;
  return absl::ConsumePrefix(&digits, "manifest-") && absl::SimpleAtoi(digits, &number) ? number
                                                                                        : 0;
}

// The serial that ends the name of an index, a copy or a snapshot.
std::optional<Serial> SerialIn(const std::string& name) {
  Serial serial = 0;
  const bool ours =
      name.starts_with("index-") || name.starts_with("copy-") || name.starts_with("snapshot-");
  if (!ours || !absl::SimpleHexAtoi(name.substr(name.rfind('-') + 1), &serial)) return std::nullopt;
  return serial;
}

// A job that fell back has given up its later checkpoints, so numbers must fall to count.
bool HoldsEarlierCheckpoint(const pb::CommitRecord& older, const pb::CommitRecord& newer) {
  return older.job_id() == newer.job_id() && older.has_checkpoint() &&
         older.checkpoint().number() < newer.checkpoint().number();
}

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

}  // namespace

absl::StatusOr<Output::Contents> Output::Read() const {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListCheckpoints());
  Contents contents;
  for (auto name = names.rbegin(); name != names.rend(); ++name) {
    contents.has_snapshots = contents.has_snapshots || name->starts_with("snapshot-");
    if (CommitRecordNumber(*name) == 0) continue;
    contents.highest_number = std::max(contents.highest_number, CommitRecordNumber(*name));
    pb::CommitRecord commit_record;
    const absl::Status read =
        ReadRecords(*files_, PathOf(*name), FileKind::kCommitRecord, commit_record, absl::OkStatus)
            .status();
    if (absl::IsDataLoss(read)) {
      // A running master may have retired it since the listing.
      if (absl::IsNotFound(files_->Stat(PathOf(*name)).status())) {
        SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> now, ListCheckpoints());
        if (now != names) return Read();
      }
      if (contents.commit_records.empty()) contents.damage.push_back(read);
      continue;
    }
    SHOAL_RETURN_IF_ERROR(read);
    UpgradeLedgers(commit_record);
    NameValueRules(*commit_record.mutable_job()->mutable_spec());
    if (contents.commit_records.empty() ||
        HoldsEarlierCheckpoint(commit_record, contents.commit_records.back())) {
      contents.commit_records.push_back(std::move(commit_record));
    }
  }
  return contents;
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
    return Error(absl::StatusCode::kAborted, "another master has taken over %s", folder_);
  }
  SHOAL_RETURN_IF_ERROR(written);
  if (const absl::Status swept = Sweep(commit_record); !swept.ok()) {
    LogWarning("old checkpoints stay for now: %s", swept.message());
  }
  return absl::OkStatus();
}

absl::Status Output::Sweep(const pb::CommitRecord& newest) const {
  SHOAL_ASSIGN_OR_RETURN(Contents contents, Read());
  std::vector<pb::CommitRecord>& kept = contents.commit_records;
  if (kept.empty() || kept.front().number() != newest.number()) return absl::OkStatus();
  kept.resize(std::min<size_t>(kept.size(), newest.job().spec().checkpoint().keep()));
  std::set<std::string> needed;
  const auto need = [&](const pb::Checkpoint& checkpoint) {
    for (const pb::Snapshot& snapshot : checkpoint.snapshots()) {
      for (const pb::StoredFile& file : snapshot.files()) needed.insert(file.name());
    }
  };
  for (const pb::DataFile& file : newest.files()) needed.insert(file.copy().name());
  for (const pb::CommitRecord& commit_record : kept) {
    needed.insert({CommitRecordName(commit_record.number()), commit_record.index().name()});
    need(commit_record.checkpoint());
    need(commit_record.best());
  }
  for (const pb::NamedCheckpoint& named : newest.saved()) need(named.checkpoint());
  // A file that no commit record names yet may still be named, unless its moment has passed. Commit
  // records sort before snapshots, so a commit record is gone before its files are.
  SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListCheckpoints());
  for (const std::string& name : names) {
    const int64_t number = CommitRecordNumber(WithoutDraftMark(name));
    const std::optional<Serial> serial = SerialIn(WithoutDraftMark(name));
    const bool past = serial ? IncarnationOf(*serial) < newest.incarnation() ||
                                   *serial <= newest.checkpoint().attempt()
                             : 0 < number && number <= newest.number();
    if (past && !needed.contains(name)) SHOAL_RETURN_IF_ERROR(files_->Remove(PathOf(name)));
  }
  return absl::OkStatus();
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

absl::StatusOr<RecordWriter> Output::CreateSnapshot(const std::string& name) const {
  return RecordWriter::Create(*files_, PathOf(name), FileKind::kSnapshot);
}

absl::Status Output::ReadSnapshot(
    const pb::Snapshot& snapshot,
    const std::function<absl::Status(const pb::SnapshotRecord&)>& take) const {
  pb::SnapshotRecord record;
  for (const pb::StoredFile& file : snapshot.files()) {
    SHOAL_RETURN_IF_ERROR(
        ReadStored(file, FileKind::kSnapshot, record, [&] { return take(record); }));
  }
  return absl::OkStatus();
}

absl::Status Output::Verify(const pb::Checkpoint& checkpoint) const {
  for (const pb::Snapshot& snapshot : checkpoint.snapshots())
    SHOAL_RETURN_IF_ERROR(ReadSnapshot(snapshot, [](const auto&) { return absl::OkStatus(); }));
  return absl::OkStatus();
}

absl::Status Output::WriteStatus(const pb::JobStatus& status) const {
  return files_->Replace(JoinPath(folder_, "status.json"), ToJsonText(status, 2) + "\n");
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
                         ReadRecords(*files_, path, kind, record, on_record));
  if (checksum == stored.checksum()) return absl::OkStatus();
  return Error(absl::StatusCode::kDataLoss, "%s is not the file that its commit record names",
               path);
}

}  // namespace shoal

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <memory>
#include "absl/status/statusor.h"
#include "lib/base/ids.h"
#include "lib/checkpoint/milestones.h"
#include "lib/checkpoint/record_file.h"
#include "lib/checkpoint/retention.h"
#include "lib/io/file_system.h"
#include "lib/model/catalog.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// A job's output folder. Copies and threads may share it.
//
//   status.json
//   report.html, tensorboard/                          see master/dashboard/reporter.h
//   checkpoints/manifest-NUMBER                        the highest intact one counts
//   checkpoints/index-SERIAL
//   checkpoints/catalog-SERIAL                         a retrieval job's candidates
//   checkpoints/ids-, portion-ids-, merged-ids-SERIAL  see lib/checkpoint/kept_ids.h
//   checkpoints/scores-SERIAL                          see lib/evaluation/score_files.h
//   checkpoints/copy-SERIAL                            see lib/data/sources/data_copy.h
//   checkpoints/portion-SERIAL                         such a copy of some of a stream's records
//   checkpoints/taken-SERIAL                           the files that a stream has read
//   checkpoints/merged-PARTITION-SERIAL                snapshots of several saves in one
//   checkpoints/evaluations-SERIAL                     the earlier ones of a long job
//   checkpoints/snapshot-PARTITION-OWNERSHIP-ATTEMPT   of several partitions, named after the first
//
// Files under checkpoints/ never change once they have their names, and count only if a commit
// record names them.
class Output {
 public:
  struct Contents {
    // One for each checkpoint that still counts, newest first. The first may have no checkpoint.
    std::vector<pb::CommitRecord> commit_records;
    int64_t highest_number = 0;
    // Of the commit records that are newer than all of those.
    std::vector<absl::Status> damage;
    bool has_snapshots = false;
  };

  // Which of the files that a commit record names are gone or cut short.
  struct Missing {
    std::optional<std::string> of_checkpoint;  // The path of one.
    bool of_best = false;
    bool of_evaluations = false;
  };

  Output(FileSystem& files, std::string folder) : files_(&files), folder_(std::move(folder)) {}

  const std::string& folder() const { return folder_; }
  FileSystem& files() const { return *files_; }

  // An output that does not exist is empty. UNIMPLEMENTED if a later release wrote it.
  absl::StatusOr<Contents> Read(size_t most_commit_records = SIZE_MAX) const;

  // For a commit record that is about to be committed. ABORTED as for Commit().
  absl::StatusOr<Missing> FindMissing(const pb::CommitRecord& commit_record) const;

  // Makes `commit_record` the state of the job, and deletes what is then no longer needed. ABORTED
  // if its number or a higher one is taken, which means that another master has taken over.
  absl::Status Commit(const pb::CommitRecord& commit_record) const;
  absl::Status Overtaken() const;  // That very error.

  absl::StatusOr<pb::StoredFile> WriteIndex(const pb::DataIndex& index, Serial serial) const;
  absl::StatusOr<pb::DataIndex> ReadIndex(const pb::StoredFile& stored) const;

  absl::StatusOr<pb::StoredFile> WriteCatalog(const Catalog& catalog, Serial serial) const;
  absl::StatusOr<Catalog> ReadCatalog(const pb::StoredFile& stored,
                                      const ModelSettings& settings) const;

  absl::StatusOr<RecordWriter> CreateIdFile(const std::string& name) const;
  absl::Status ReadIdFile(const pb::StoredFile& stored,
                          const std::function<absl::Status(const pb::KeptIds&)>& take) const;

  // Where workers leave the scores of an evaluation by groups, until it is committed.
  std::string ScoresFolder() const { return PathOf(""); }
  static std::string ScoresName(Serial assignment);

  absl::StatusOr<pb::StoredFile> WriteEvaluations(const pb::EvaluationList& list,
                                                  Serial serial) const;
  absl::StatusOr<pb::EvaluationList> ReadEvaluations(const pb::StoredFile& stored) const;

  absl::StatusOr<pb::StoredFile> WriteTakenFiles(std::span<const pb::TakenFile* const> files,
                                                 Serial serial) const;
  absl::Status ReadTakenFiles(const pb::StoredFile& stored,
                              const std::function<void(const pb::TakenFile&)>& take) const;

  // The copies of data files, which a job that has succeeded has no more use for.
  absl::StatusOr<bool> HasCopies(const pb::CommitRecord& commit_record) const;
  absl::Status RemoveCopies() const;

  static std::string SnapshotName(int partition, Serial ownership, Serial attempt);
  static std::string MergedName(int partition, Serial attempt);
  absl::StatusOr<RecordWriter> CreateSnapshot(const std::string& name) const;

  // The records of the base, and then of each increment. DATA_LOSS if a file is missing or damaged.
  absl::Status ReadSnapshot(
      const pb::Snapshot& snapshot,
      const std::function<absl::Status(const pb::SnapshotRecord&)>& take) const;

  absl::Status ReadSection(
      const pb::StoredFile& file,
      const std::function<absl::Status(const pb::SnapshotRecord&)>& take) const;
  // Reads all of a checkpoint, to the same end.
  absl::Status Verify(const pb::Checkpoint& checkpoint) const;

  // The status of a job that has ended takes the room of the old one if the disk is full. If even
  // that fails there is none, rather than one that says that the job is running.
  absl::Status WriteStatus(const pb::JobStatus& status) const;
  absl::StatusOr<pb::JobStatus> ReadStatus() const;

 private:
  std::string PathOf(const std::string& name) const;
  absl::StatusOr<std::vector<std::string>> ListCheckpoints() const;
  absl::Status ReadStored(const pb::StoredFile& stored, FileKind kind,
                          google::protobuf::MessageLite& record,
                          const std::function<absl::Status()>& on_record) const;
  absl::Status Sweep(const pb::CommitRecord& newest, std::vector<std::string> names) const;

  FileSystem* files_;
  std::string folder_;
  std::shared_ptr<Retention> retention_ = std::make_shared<Retention>();
};

}  // namespace shoal

#pragma once

#include <optional>
#include <string>

#include <memory>
#include "absl/status/statusor.h"
#include "lib/checkpoint/output.h"
#include "lib/checkpoint/warm_start.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// A change to the job's durable state.
struct Commit {
  pb::CommitRecord record;
  // If not null, it is stored first, under `serial`, and named in the commit record.
  const pb::DataIndex* index = nullptr;
  Serial serial = 0;
  const Catalog* catalog = nullptr;  // Likewise.
  // The first checkpoint is written under that serial too, from any pretrained vectors and any warm
  // start.
  bool writes_first_checkpoint = false;
  const WarmStart* warm_start = nullptr;
  bool notes_folder = false;  // The current folder is stored in the blueprint.
  bool verifies_checkpoint = false;
  // An earlier commit that seemed to fail may have taken the number all the same.
  bool doubts_number = false;
  // The ps hold the model, so the commit record is to name no snapshot that is gone.
  bool checks_files = false;
  // If not null, they are stored under this serial, unless the commit record has their file.
  std::shared_ptr<const pb::EvaluationList> earlier_evaluations;
  Serial evaluations_serial = 0;
  // If present, the commit record's checkpoint is damaged in this way, and gives way to an earlier
  // one.
  std::optional<std::string> damage;
  // If present, a stream returns to a kept checkpoint. Its partitions get `serial` as their
  // ownership.
  std::optional<pb::Rollback> rollback;
};

// Does the storage of a commit, and returns the commit record as it was committed. ABORTED if
// another master has taken over.
absl::StatusOr<pb::CommitRecord> CarryOut(const Output& output, Commit commit);

// Whether a commit failed because files of its checkpoint are gone.
bool IsCheckpointLost(const absl::Status& error);

}  // namespace shoal

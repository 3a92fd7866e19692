#include "master/checkpoint/commit.h"

#include <filesystem>

#include <algorithm>
#include "absl/strings/cord.h"
#include "lib/base/clock.h"
#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/checkpoint/pretrained.h"
#include "lib/checkpoint/resume.h"
#include "lib/checkpoint/rollback.h"

namespace shoal {
namespace {

constexpr const char* kCheckpointLost = "shoal.dev/checkpoint-lost";

absl::Status CheckFiles(const Output& output, pb::CommitRecord& commit_record) {
  SHOAL_ASSIGN_OR_RETURN(const Output::Missing missing, output.FindMissing(commit_record));
  if (missing.of_checkpoint) {
    absl::Status lost =
        Error(absl::StatusCode::kNotFound, "%s is gone or cut short", *missing.of_checkpoint);
    lost.SetPayload(kCheckpointLost, {});
    return lost;
  }
  if (missing.of_best) ForgetBest(commit_record);
  if (missing.of_evaluations) commit_record.clear_earlier_evaluations();
  return absl::OkStatus();
}

// Later rows replace earlier ones, so a warm start's rows win over pretrained ones.
absl::StatusOr<pb::Checkpoint> WriteFirstCheckpoint(const Output& output, const Commit& commit) {
  pb::Checkpoint checkpoint;
  checkpoint.set_number(1);
  checkpoint.set_attempt(commit.serial);
  checkpoint.set_time(FormatTimestamp(Now()));
  while (checkpoint.snapshots_size() < commit.record.job().spec().ps().partitions())
    checkpoint.add_snapshots();
  SHOAL_RETURN_IF_ERROR(WritePretrained(output, commit.record, checkpoint));
  if (commit.warm_start != nullptr)
    SHOAL_RETURN_IF_ERROR(commit.warm_start->Write(output, commit.record, checkpoint));
  return checkpoint;
}

}  // namespace

bool IsCheckpointLost(const absl::Status& error) {
  return error.GetPayload(kCheckpointLost).has_value();
}

absl::StatusOr<pb::CommitRecord> CarryOut(const Output& output, Commit commit) {
  pb::CommitRecord& commit_record = commit.record;
  if (commit.doubts_number) {
    SHOAL_ASSIGN_OR_RETURN(const Output::Contents contents, output.Read());
    // Only this master's own is passed over. Another's number must still fence it.
    if (const auto& all = contents.commit_records;
        !all.empty() && all[0].job_id() == commit_record.job_id() &&
        all[0].incarnation() == commit_record.incarnation())
      commit_record.set_number(std::max(commit_record.number(), all[0].number() + 1));
  }
  if (commit.index != nullptr) {
    SHOAL_ASSIGN_OR_RETURN(*commit_record.mutable_index(),
                           output.WriteIndex(*commit.index, commit.serial));
  }
  if (std::error_code ignored; commit.notes_folder) {
    commit_record.mutable_blueprint()->set_folder(
        TextOfBytes(std::filesystem::current_path(ignored).string()));
  }
  if (commit.catalog != nullptr) {
    SHOAL_ASSIGN_OR_RETURN(*commit_record.mutable_catalog(),
                           output.WriteCatalog(*commit.catalog, commit.serial));
  }
  if (commit.writes_first_checkpoint) {
    SHOAL_ASSIGN_OR_RETURN(*commit_record.mutable_checkpoint(),
                           WriteFirstCheckpoint(output, commit));
    if (commit.warm_start != nullptr)
      SHOAL_RETURN_IF_ERROR(commit.warm_start->CarryIds(output, commit.serial, commit_record));
    if (commit_record.has_stream()) Publish(commit_record);
  }
  if (commit.verifies_checkpoint) SHOAL_RETURN_IF_ERROR(output.Verify(commit_record.checkpoint()));
  if (commit.damage) {
    SHOAL_ASSIGN_OR_RETURN(commit_record, FallBack(output, commit_record, *commit.damage));
  }
  if (commit.rollback) {
    SHOAL_ASSIGN_OR_RETURN(commit_record,
                           RollBack(output, commit_record, *commit.rollback, commit.serial));
  }
  if (commit.checks_files) SHOAL_RETURN_IF_ERROR(CheckFiles(output, commit_record));
  if (commit.earlier_evaluations && !commit_record.has_earlier_evaluations()) {
    SHOAL_ASSIGN_OR_RETURN(
        *commit_record.mutable_earlier_evaluations(),
        output.WriteEvaluations(*commit.earlier_evaluations, commit.evaluations_serial));
  }
  SHOAL_RETURN_IF_ERROR(output.Commit(commit_record));
  return std::move(commit_record);
}

}  // namespace shoal

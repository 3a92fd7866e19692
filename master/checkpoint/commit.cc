#include "master/checkpoint/commit.h"

#include <filesystem>

#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/checkpoint/resume.h"

namespace shoal {

absl::StatusOr<pb::CommitRecord> CarryOut(const Output& output, Commit commit) {
  pb::CommitRecord& commit_record = commit.record;
  if (commit.index != nullptr) {
    SHOAL_ASSIGN_OR_RETURN(*commit_record.mutable_index(),
                           output.WriteIndex(*commit.index, commit.index_serial));
  }
  if (std::error_code ignored; commit.notes_folder) {
    commit_record.mutable_blueprint()->set_folder(
        TextOfBytes(std::filesystem::current_path(ignored).string()));
  }
  if (commit.warm_start != nullptr) {
    SHOAL_ASSIGN_OR_RETURN(*commit_record.mutable_checkpoint(),
                           commit.warm_start->Write(output, commit_record, commit.index_serial));
  }
  if (commit.verifies_checkpoint) SHOAL_RETURN_IF_ERROR(output.Verify(commit_record.checkpoint()));
  if (commit.damage) {
    SHOAL_ASSIGN_OR_RETURN(commit_record, FallBack(output, commit_record, *commit.damage));
  }
  SHOAL_RETURN_IF_ERROR(output.Commit(commit_record));
  return std::move(commit_record);
}

}  // namespace shoal

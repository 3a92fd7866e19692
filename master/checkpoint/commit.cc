#include "master/checkpoint/commit.h"

#include <filesystem>

#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/checkpoint/resume.h"

namespace shoal {

absl::StatusOr<pb::Manifest> CarryOut(const Output& output, Commit commit) {
  pb::Manifest& manifest = commit.manifest;
  if (commit.index != nullptr) {
    SHOAL_ASSIGN_OR_RETURN(*manifest.mutable_index(),
                           output.WriteIndex(*commit.index, commit.index_serial));
  }
  if (std::error_code ignored; commit.notes_folder) {
    manifest.mutable_blueprint()->set_folder(
        TextOfBytes(std::filesystem::current_path(ignored).string()));
  }
  if (commit.warm_start != nullptr) {
    SHOAL_ASSIGN_OR_RETURN(*manifest.mutable_checkpoint(),
                           commit.warm_start->Write(output, manifest, commit.index_serial));
  }
  if (commit.verifies_checkpoint) SHOAL_RETURN_IF_ERROR(output.Verify(manifest.checkpoint()));
  if (commit.damage) {
    SHOAL_ASSIGN_OR_RETURN(manifest, FallBack(output, manifest, *commit.damage));
  }
  SHOAL_RETURN_IF_ERROR(output.Commit(manifest));
  return std::move(manifest);
}

}  // namespace shoal

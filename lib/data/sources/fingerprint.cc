#include "lib/data/sources/fingerprint.h"

#include <vector>

#include "lib/base/hash.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

constexpr size_t kPiece = 128 << 10;  // Part of the stored format.

}  // namespace

absl::StatusOr<size_t> Fingerprinter::ReadAt(int64_t offset, std::span<char> buffer) {
  SHOAL_ASSIGN_OR_RETURN(const size_t size, reader_.ReadAt(offset, buffer));
  const int64_t until = std::min(end_, offset + static_cast<int64_t>(size));
  if (seen_ < offset || seen_ >= until) return size;
  std::string_view rest(buffer.data() + (seen_ - offset), until - seen_);
  for (seen_ = until; !rest.empty();) {
    const size_t taken = std::min(rest.size(), kPiece - piece_.size());
    const std::string_view piece =
        taken == kPiece ? rest.substr(0, taken) : piece_ += rest.substr(0, taken);
    rest.remove_prefix(taken);
    if (piece.size() < kPiece) break;
    hash_ = HashBytes(piece, hash_);
    piece_.clear();
  }
  return size;
}

absl::StatusOr<uint64_t> Fingerprinter::Finish() {
  for (std::vector<char> buffer(kPiece); seen_ < end_;) {
    SHOAL_ASSIGN_OR_RETURN(const size_t size, ReadAt(seen_, buffer));
    if (size == 0) break;
  }
  return piece_.empty() ? hash_ : HashBytes(piece_, hash_);
}

void NoteTimes(const FileInfo& info, pb::DataFile& file) {
  file.set_modified_nanos(info.modified_nanos);
  file.set_changed_nanos(info.changed_nanos);
}

absl::StatusOr<std::optional<std::string>> ChangeOf(FileSystem& files, pb::DataFile& file) {
  const absl::StatusOr<std::unique_ptr<FileReader>> reader = files.Open(file.path());
  if (absl::IsNotFound(reader.status())) return file.path() + " is gone";
  SHOAL_RETURN_IF_ERROR(reader.status());
  const FileInfo& info = (*reader)->info();
  if (info.size != file.size()) {
    return absl::StrFormat("%s had %s and now has %s", file.path(), Counted(file.size(), "byte"),
                           WithCommas(info.size));
  }
  if (info.modified_nanos == file.modified_nanos() && info.changed_nanos == file.changed_nanos())
    return std::nullopt;
  SHOAL_ASSIGN_OR_RETURN(const uint64_t fingerprint, Fingerprinter(**reader, file).Finish());
  if (fingerprint != file.fingerprint()) return file.path() + " has other contents now";
  NoteTimes(info, file);
  return std::nullopt;
}

absl::Status ChangedDuringJob(const std::string& how) {
  return Invalid(
      "the data changed during the job: %s; put the original back, and run the job again", how);
}

}  // namespace shoal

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
  SHOAL_ASSIGN_OR_RETURN(const size_t size, file_.ReadAt(offset, buffer));
  if (offset != seen_) return size;
  seen_ += static_cast<int64_t>(size);
  for (std::string_view rest(buffer.data(), size); !rest.empty();) {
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
  for (std::vector<char> buffer(kPiece); seen_ < info().size;) {
    SHOAL_ASSIGN_OR_RETURN(const size_t size, ReadAt(seen_, buffer));
    if (size == 0) break;
  }
  return piece_.empty() ? hash_ : HashBytes(piece_, hash_);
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
  if (info.modified_nanos == file.modified_nanos()) return std::nullopt;
  SHOAL_ASSIGN_OR_RETURN(const uint64_t fingerprint, Fingerprinter(**reader).Finish());
  if (fingerprint != file.fingerprint()) return file.path() + " has other contents now";
  file.set_modified_nanos(info.modified_nanos);
  return std::nullopt;
}

}  // namespace shoal

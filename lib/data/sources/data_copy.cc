#include "lib/data/sources/data_copy.h"

#include "lib/base/status.h"
#include "lib/io/codecs.h"

namespace shoal {

std::string PathOfCopy(const std::string& output, const std::string& name) {
  return JoinPath(JoinPath(output, "checkpoints"), name);
}

absl::StatusOr<int64_t> CopyWriter::EndFrame() {
  if (waiting_.records().empty()) return size_;
  const std::string frame = ToZstd(waiting_.SerializeAsString());
  waiting_.Clear();
  SHOAL_RETURN_IF_ERROR(file_->Append(frame));
  return size_ += std::ssize(frame);
}

absl::StatusOr<int64_t> CopyWriter::Finish() {
  SHOAL_RETURN_IF_ERROR(EndFrame().status());
  SHOAL_RETURN_IF_ERROR(file_->Publish(IfExists::kReplace));
  return size_;
}

absl::Status ReadCopy(FileReader& file, const std::string& path, int64_t begin, int64_t end,
                      pb::RawRecords& records) {
  ReadBuffer bytes(FromZstd(ReadBuffer(StreamOf(file, path, begin, end), begin), path));
  SHOAL_RETURN_IF_ERROR(bytes.Want(SIZE_MAX));
  // Messages that follow each other parse as one.
  if (records.ParseFromArray(bytes.bytes().data(), static_cast<int>(bytes.bytes().size())))
    return absl::OkStatus();
  return Invalid("%s cannot be parsed", path);
}

}  // namespace shoal

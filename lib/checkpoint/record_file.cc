#include "lib/checkpoint/record_file.h"

#include <bit>
#include <cstring>

#include "lib/base/hash.h"
#include "lib/base/status.h"

namespace shoal {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint32_t kEnd = UINT32_MAX;

std::string_view MagicOf(FileKind kind) {
  switch (kind) {
    case FileKind::kCommitRecord: return "SHOALMAN";
    case FileKind::kIndex: return "SHOALIDX";
    case FileKind::kSnapshot: return "SHOALSNP";
    case FileKind::kEvaluations: return "SHOALEVA";
    case FileKind::kCatalog: return "SHOALCAT";
    case FileKind::kTakenFiles: return "SHOALTKN";
    case FileKind::kIds: return "SHOALIDS";
  }
  return "";
}

template <typename T>
void Put(T number, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&number), sizeof number);
}

template <typename T>
T Get(const std::string& bytes, size_t offset) {
  T number = 0;
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

// Reads a file frame by frame. A frame is the bytes that one checksum covers.
class FrameReader {
 public:
  FrameReader(FileReader& file, const std::string& path, int64_t offset)
      : file_(file), path_(path), offset_(offset) {}

  const std::string& frame() const { return frame_; }
  uint64_t checksum() const { return checksum_; }

  // Leaves the next `size` bytes in frame(), and stays where it is.
  absl::Status Peek(size_t size) {
    if (std::cmp_greater(size, file_.info().size - offset_)) return Damaged("it is cut short");
    frame_.resize(size);
    SHOAL_ASSIGN_OR_RETURN(const size_t got, file_.ReadAt(offset_, frame_));
    return got == size ? absl::OkStatus() : Damaged("it is cut short");
  }

  absl::Status ReadFrame(size_t size) {
    SHOAL_RETURN_IF_ERROR(Peek(size + sizeof checksum_));
    checksum_ = HashBytes({frame_.data(), size}, checksum_);
    if (checksum_ != Get<uint64_t>(frame_, size)) return Damaged("a checksum does not match");
    offset_ += std::ssize(frame_);
    return absl::OkStatus();
  }

  absl::Status Damaged(const char* how) const {
    return Error(absl::StatusCode::kDataLoss, "%s is damaged at byte %d: %s", path_, offset_, how);
  }

 private:
  FileReader& file_;
  const std::string& path_;
  int64_t offset_;
  uint64_t checksum_ = 0;
  std::string frame_;
};

}  // namespace

absl::StatusOr<RecordWriter> RecordWriter::Create(FileSystem& files, const std::string& path,
                                                  FileKind kind) {
  SHOAL_ASSIGN_OR_RETURN(auto file, files.Create(path));
  if (kind == FileKind::kCommitRecord) file->ExpectRivals();
  return RecordWriter(std::move(file), path, kind);
}

RecordWriter::RecordWriter(std::unique_ptr<FileWriter> file, const std::string& path, FileKind kind)
    : file_(std::move(file)), kind_(kind) {
  section_.set_name(path.substr(path.rfind('/') + 1));
}

absl::Status RecordWriter::Append(const google::protobuf::MessageLite& record) {
  constexpr size_t kWrittenAtOnce = 64 << 10;
  const size_t begin = BeginFrame();
  Put(static_cast<uint32_t>(record.ByteSizeLong()), unwritten_);
  SHOAL_CHECK(record.AppendToString(&unwritten_));
  EndFrame(begin);
  return unwritten_.size() < kWrittenAtOnce ? absl::OkStatus() : Flush();
}

pb::StoredFile RecordWriter::EndSection() {
  const size_t begin = BeginFrame();
  Put(kEnd, unwritten_);
  EndFrame(begin);
  pb::StoredFile ended = section_;
  section_.set_offset(ended.offset() + ended.size());
  section_.clear_size();
  section_.clear_checksum();
  return ended;
}

absl::Status RecordWriter::Publish() {
  SHOAL_RETURN_IF_ERROR(Flush());
  return file_->Publish(IfExists::kFail);
}

absl::StatusOr<pb::StoredFile> RecordWriter::Finish() {
  pb::StoredFile stored = EndSection();
  SHOAL_RETURN_IF_ERROR(Publish());
  return stored;
}

size_t RecordWriter::BeginFrame() {
  if (section_.size() == 0) {
    const size_t header = unwritten_.size();
    unwritten_ += MagicOf(kind_);
    Put(kFormatVersion, unwritten_);
    EndFrame(header);
  }
  return unwritten_.size();
}

void RecordWriter::EndFrame(size_t begin) {
  section_.set_checksum(HashBytes(std::string_view(unwritten_).substr(begin), section_.checksum()));
  Put(section_.checksum(), unwritten_);
  section_.set_size(section_.size() + static_cast<int64_t>(unwritten_.size() - begin));
}

absl::Status RecordWriter::Flush() {
  absl::Status status = file_->Append(unwritten_);
  unwritten_.clear();
  return status;
}

absl::StatusOr<uint64_t> ReadRecords(FileSystem& files, const std::string& path, int64_t offset,
                                     FileKind kind, google::protobuf::MessageLite& record,
                                     const std::function<absl::Status()>& on_record) {
  const absl::StatusOr<std::unique_ptr<FileReader>> file = files.Open(path);
  if (absl::IsNotFound(file.status()))
    return Error(absl::StatusCode::kDataLoss, "%s is missing", path);
  SHOAL_RETURN_IF_ERROR(file.status());
  FrameReader reader(**file, path, offset);

  const std::string_view magic = MagicOf(kind);
  SHOAL_RETURN_IF_ERROR(reader.ReadFrame(magic.size() + sizeof kFormatVersion));
  if (!reader.frame().starts_with(magic)) return reader.Damaged("it is another kind of file");
  if (const auto version = Get<uint32_t>(reader.frame(), magic.size()); version > kFormatVersion) {
    return Error(absl::StatusCode::kUnimplemented,
                 "%s has format version %d, and this Shoal reads up to version %d; upgrade Shoal",
                 path, version, kFormatVersion);
  }
  while (true) {
    SHOAL_RETURN_IF_ERROR(reader.Peek(sizeof kEnd));
    const auto size = Get<uint32_t>(reader.frame(), 0);
    SHOAL_RETURN_IF_ERROR(reader.ReadFrame(sizeof size + (size == kEnd ? 0 : size)));
    if (size == kEnd) break;
    if (!record.ParseFromArray(&reader.frame()[sizeof size], static_cast<int>(size))) {
      return reader.Damaged("a record cannot be parsed");
    }
    SHOAL_RETURN_IF_ERROR(Within(path, on_record()));
  }
  return reader.checksum();
}

}  // namespace shoal

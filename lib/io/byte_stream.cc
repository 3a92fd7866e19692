#include "lib/io/byte_stream.h"

#include <algorithm>
#include <cstring>

#include "lib/base/status.h"
#include "lib/io/checksum.h"

namespace shoal {
namespace {

class FileRange final : public ByteStream {
 public:
  FileRange(FileReader& file, std::string path, int64_t begin, int64_t end)
      : file_(file), path_(std::move(path)), offset_(begin), end_(end) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    buffer = buffer.first(std::min<size_t>(buffer.size(), end_ - offset_));
    SHOAL_ASSIGN_OR_RETURN(const size_t got, file_.ReadAt(offset_, buffer));
    if (got < buffer.size()) return Invalid("%s became shorter while it was being read", path_);
    offset_ += std::ssize(buffer);
    return got;
  }

 private:
  FileReader& file_;
  const std::string path_;
  int64_t offset_;
  const int64_t end_;
};

class Memory final : public ByteStream {
 public:
  explicit Memory(std::string_view bytes) : rest_(bytes) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    const size_t size = rest_.copy(buffer.data(), buffer.size());
    rest_.remove_prefix(size);
    return size;
  }

 private:
  std::string_view rest_;
};

}  // namespace

std::unique_ptr<ByteStream> StreamOf(FileReader& file, std::string path, int64_t begin,
                                     int64_t end) {
  return std::make_unique<FileRange>(file, std::move(path), begin, end);
}

std::unique_ptr<ByteStream> StreamOf(std::string_view bytes) {
  return std::make_unique<Memory>(bytes);
}

uint32_t ReadBuffer::Checksum() {
  checksum_ = checksum_ ? Crc32c({&storage_[checksummed_], begin_ - checksummed_}, *checksum_) : 0;
  checksummed_ = begin_;
  return *checksum_;
}

absl::Status ReadBuffer::Refill() {
  constexpr size_t kReadSize = 128 << 10;
  if (checksum_) Checksum();
  const size_t kept = end_ - begin_;
  std::memmove(storage_.data(), &storage_[begin_], kept);
  begin_ = checksummed_ = 0;
  end_ = kept;
  const size_t wanted = std::max(kReadSize, kept);
  storage_.resize(std::max(storage_.size(), kept + wanted + kPadding + 1));
  const absl::StatusOr<size_t> got = stream_->Read(std::span(storage_).subspan(kept, wanted));
  end_ += got.value_or(0);
  storage_[end_] = '\n';
  exhausted_ = got.ok() && *got < wanted;
  return got.status();
}

absl::Status ReadBuffer::Want(size_t size) {
  while (bytes().size() < size && !exhausted_) SHOAL_RETURN_IF_ERROR(Refill());
  return absl::OkStatus();
}

}  // namespace shoal

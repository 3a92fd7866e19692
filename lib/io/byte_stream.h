#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/io/file_system.h"

namespace shoal {

// Bytes that are read once, from first to last.
class ByteStream {
 public:
  virtual ~ByteStream() = default;

  // Fills `buffer`, unless the stream ends first. Returns the bytes read.
  virtual absl::StatusOr<size_t> Read(std::span<char> buffer) = 0;
};

// `file` and `bytes` must outlive the stream.
std::unique_ptr<ByteStream> StreamOf(FileReader& file, std::string path, int64_t begin,
                                     int64_t end);
std::unique_ptr<ByteStream> StreamOf(std::string_view bytes);

// A window on a stream, for parsers to work in.
class ReadBuffer {
 public:
  // A line feed and this many readable bytes follow bytes(), so a scan needs no bounds check.
  static constexpr size_t kPadding = 64;

  // `offset` is that of the stream's first byte.
  explicit ReadBuffer(std::unique_ptr<ByteStream> stream, int64_t offset = 0)
      : stream_(std::move(stream)), offset_(offset) {}

  // Read, and not yet consumed. Valid until more is read.
  std::string_view bytes() const { return {&storage_[begin_], end_ - begin_}; }
  int64_t offset() const { return offset_; }

  // Nothing follows bytes().
  bool exhausted() const { return exhausted_; }

  void Consume(size_t size) {
    begin_ += size;
    offset_ += static_cast<int64_t>(size);
  }

  // The CRC-32C of what has been consumed since the first call of this.
  uint32_t Checksum();

  // Reads more, at least doubling bytes() unless the stream ends.
  absl::Status Refill();

  // Until there are `size` bytes, or no more.
  absl::Status Want(size_t size);

 private:
  std::unique_ptr<ByteStream> stream_;
  std::vector<char> storage_ = std::vector<char>(kPadding + 1, '\n');
  size_t begin_ = 0;
  size_t end_ = 0;
  int64_t offset_;
  bool exhausted_ = false;
  std::optional<uint32_t> checksum_;
  size_t checksummed_ = 0;  // Up to here in `storage_`.
};

}  // namespace shoal

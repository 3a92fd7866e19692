#pragma once

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include <algorithm>
#include <string>

namespace shoal {

// One column of one row group, for Parquet's reader of pages. Arrow's own buffered stream keeps all
// of a column whose pages are small, since each look at a page's header makes its buffer grow.
class ChunkStream final : public arrow::io::InputStream {
 public:
  // It reads `at_once` bytes ahead, but not beyond `end`.
  ChunkStream(arrow::io::RandomAccessFile& file, int64_t begin, int64_t end, int64_t at_once)
      : file_(file), offset_(begin), end_(end), at_once_(at_once) {}

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return offset_; }

  arrow::Result<std::string_view> Peek(int64_t size) override {
    size = std::clamp<int64_t>(size, 0, end_ - offset_);
    if (const int64_t held = std::ssize(held_) - next_; held < size) {
      held_.erase(0, std::exchange(next_, 0));
      held_.resize(std::min(std::max(size, at_once_), end_ - offset_));
      ARROW_ASSIGN_OR_RAISE(const int64_t got,
                            file_.ReadAt(offset_ + held, std::ssize(held_) - held, &held_[held]));
      held_.resize(held + got);
    }
    return std::string_view(held_).substr(next_, size);
  }

  arrow::Result<int64_t> Read(int64_t size, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const std::string_view bytes, Take(size));
    return static_cast<int64_t>(bytes.copy(static_cast<char*>(out), bytes.size()));
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    ARROW_ASSIGN_OR_RAISE(const std::string_view bytes, Take(size));
    return arrow::Buffer::FromString(std::string(bytes));
  }

 private:
  arrow::Result<std::string_view> Take(int64_t size) {
    ARROW_ASSIGN_OR_RAISE(const std::string_view bytes, Peek(size));
    next_ += std::ssize(bytes);
    offset_ += std::ssize(bytes);
    return bytes;
  }

  arrow::io::RandomAccessFile& file_;
  int64_t offset_;
  const int64_t end_;
  const int64_t at_once_;
  std::string held_;
  int64_t next_ = 0;  // Where `offset_` is in it.
};

}  // namespace shoal

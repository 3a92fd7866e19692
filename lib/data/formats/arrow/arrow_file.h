#pragma once

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/util/future.h>

#include <algorithm>

#include "lib/base/status.h"
#include "lib/io/file_system.h"

namespace shoal {

// A file as Arrow wants it. It keeps the file's own error, which Arrow would turn into text.
class ArrowFile final : public arrow::io::RandomAccessFile {
 public:
  explicit ArrowFile(FileReader& file) : file_(file) {}

  const absl::Status& error() const { return error_; }

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return offset_; }
  arrow::Result<int64_t> GetSize() override { return file_.info().size; }

  arrow::Status Seek(int64_t offset) override {
    if (offset < 0) return arrow::Status::Invalid("an offset is negative");
    offset_ = offset;
    return {};
  }

  arrow::Result<int64_t> Read(int64_t size, void* out) override {
    const absl::StatusOr<size_t> got =
        file_.ReadAt(offset_, {static_cast<char*>(out), static_cast<size_t>(size)});
    error_.Update(got.status());
    if (!got.ok()) return arrow::Status::IOError(MessageOf(error_));
    offset_ += static_cast<int64_t>(*got);
    return static_cast<int64_t>(*got);
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    ARROW_ASSIGN_OR_RAISE(
        auto bytes, arrow::AllocateResizableBuffer(std::clamp<int64_t>(size, 0, file_.info().size),
                                                   arrow::system_memory_pool()));
    ARROW_ASSIGN_OR_RAISE(const int64_t got, Read(bytes->size(), bytes->mutable_data()));
    ARROW_RETURN_NOT_OK(bytes->Resize(got, /*shrink_to_fit=*/false));
    return bytes;
  }

  // Arrow would read on a thread of its own, which may outlive the reader and its memory.
  using RandomAccessFile::ReadAsync;
  using Reading = arrow::Future<std::shared_ptr<arrow::Buffer>>;
  Reading ReadAsync(const arrow::io::IOContext& /*context*/, int64_t offset, int64_t size,
                    bool may_be_short) override {
    return Reading::MakeFinished(ReadAt(offset, size, may_be_short));
  }
  Reading ReadAsync(const arrow::io::IOContext& context, int64_t offset, int64_t size) override {
    return ReadAsync(context, offset, size, /*may_be_short=*/true);
  }

 private:
  FileReader& file_;
  int64_t offset_ = 0;
  absl::Status error_;
};

}  // namespace shoal

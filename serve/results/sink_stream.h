#pragma once

#include <arrow/io/interfaces.h>

#include <functional>
#include <string_view>

#include "lib/base/status.h"

namespace shoal {

// Passes on the bytes that Arrow writes.
class SinkStream final : public arrow::io::OutputStream {
 public:
  explicit SinkStream(std::function<absl::Status(std::string_view)> sink)
      : sink_(std::move(sink)) {}

  // The sink's own, which Arrow would turn into text.
  const absl::Status& error() const { return error_; }
  // Arrow ends a file that it destroys, and then an unfinished one would look whole.
  void Abandon() { error_ = absl::CancelledError(); }

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return size_; }

  using OutputStream::Write;
  arrow::Status Write(const void* bytes, int64_t size) override {
    size_ += size;
    if (error_.ok()) error_ = sink_({static_cast<const char*>(bytes), static_cast<size_t>(size)});
    return error_.ok() ? arrow::Status() : arrow::Status::IOError(MessageOf(error_));
  }

 private:
  const std::function<absl::Status(std::string_view)> sink_;
  int64_t size_ = 0;
  absl::Status error_;
};

}  // namespace shoal

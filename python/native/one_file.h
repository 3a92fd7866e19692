#pragma once

#include <algorithm>

#include "lib/base/status.h"
#include "lib/io/file_system.h"

namespace shoal::python {

// One file in memory, under any name. That is how a table reaches the Parquet reader, whichever
// release of Arrow holds it in Python.
class OneFile final : public FileSystem {
 public:
  explicit OneFile(std::span<const uint8_t> bytes) : reader_(bytes) {}

  absl::StatusOr<FileInfo> Stat(const std::string& /*path*/) override { return reader_.info(); }
  absl::StatusOr<std::unique_ptr<FileReader>> Open(const std::string& /*path*/) override {
    return std::make_unique<Reader>(reader_);
  }
  absl::StatusOr<std::unique_ptr<FileWriter>> Create(const std::string& path) override {
    return Invalid("%s can only be read", path);
  }
  absl::StatusOr<std::vector<std::string>> List(const std::string& path) override {
    return Invalid("%s is no folder", path);
  }
  absl::Status Remove(const std::string& path) override { return Create(path).status(); }

 private:
  class Reader final : public FileReader {
   public:
    explicit Reader(std::span<const uint8_t> bytes) : bytes_(bytes), info_{std::ssize(bytes)} {}

    const FileInfo& info() const override { return info_; }
    absl::StatusOr<size_t> ReadAt(int64_t offset, std::span<char> buffer) override {
      const auto rest = bytes_.subspan(std::min(offset, info_.size));
      const size_t size = std::min(rest.size(), buffer.size());
      std::copy_n(rest.data(), size, buffer.data());
      return size;
    }

   private:
    std::span<const uint8_t> bytes_;
    FileInfo info_;
  };

  Reader reader_;
};

}  // namespace shoal::python

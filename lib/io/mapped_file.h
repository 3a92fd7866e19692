#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace shoal {

// A file's bytes, for reading here and there. The kernel reads a page when it is first used, and
// may drop it again, so the file can be larger than memory. It must not be overwritten in place.
class MappedFile {
 public:
  // One in an object store is first copied to a nameless file in the temporary folder.
  static absl::StatusOr<MappedFile> Open(const std::string& path);

  std::string_view bytes() const { return {start_.get(), start_.get_deleter().size}; }

 private:
  struct Unmap {
    void operator()(char* start) const;

    size_t size;
  };

  MappedFile(char* start, size_t size) : start_(start, Unmap{size}) {}

  std::unique_ptr<char, Unmap> start_;
};

}  // namespace shoal

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "lib/io/byte_stream.h"

// Streams that decode others. Damage is INVALID_ARGUMENT, and names `path`.
namespace shoal {

// Past its first kFreeExpansion bytes, a file may grow kLargestExpansion times. Real data stays far
// below that, so this only stops a small file from taking hours.
inline constexpr int64_t kFreeExpansion = 256 << 20;
inline constexpr int64_t kLargestExpansion = 500;

// An error once `read` bytes have grown into more than that.
absl::Status CheckExpansion(const std::string& path, int64_t read, int64_t written);

// These take any number of members or frames, one after another. The first takes zlib too.
std::unique_ptr<ByteStream> FromGzip(ReadBuffer source, std::string path);
std::unique_ptr<ByteStream> FromZstd(ReadBuffer source, std::string path);

// Text of another encoding, as UTF-8. An error names the line that is not valid.
absl::StatusOr<std::unique_ptr<ByteStream>> FromEncoding(ReadBuffer source, std::string path,
                                                         const std::string& encoding);

// The same error, unless `lines` is UTF-8. The first of them has the number `first_line`.
absl::Status CheckUtf8(std::string_view lines, const std::string& path, int64_t first_line);

// The file that one of those errors is about. Nothing for any other status.
std::optional<std::string> FileInAnotherEncoding(const absl::Status& status);

}  // namespace shoal

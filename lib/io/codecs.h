#pragma once

#include <memory>
#include <string>

#include "lib/base/encoding.h"
#include "lib/io/byte_stream.h"

// Streams that decode others. Damage is INVALID_ARGUMENT, and names `path`.
namespace shoal {

// Past its first kFreeExpansion bytes, a file may grow kLargestExpansion times. Real data stays far
// below that, so this only stops a small file from taking hours.
inline constexpr int64_t kFreeExpansion = 256 << 20;
inline constexpr int64_t kLargestExpansion = 500;

// These take any number of members or frames, one after another. The first takes zlib too.
std::unique_ptr<ByteStream> FromGzip(ReadBuffer source, std::string path);
std::unique_ptr<ByteStream> FromZstd(ReadBuffer source, std::string path);

std::unique_ptr<ByteStream> FromUtf16(ReadBuffer source, std::string path, ByteOrder order);

// One frame, with a checksum.
std::string ToZstd(std::string_view bytes);

}  // namespace shoal

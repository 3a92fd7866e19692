#pragma once

#include <algorithm>
#include <memory>
#include <string>

#include "lib/io/file_system.h"
#include "lib/io/s3_client.h"

namespace shoal {

// An upload has at most 10,000 parts, and each is held in memory. So they start small and grow, and
// together hold more than the 5 TiB that an object may have.
constexpr size_t SizeOfPart(int parts_before) {
  return size_t{8 << 20} << std::min(parts_before / 1000, 9);
}

// A small object takes one request, and a large one is uploaded in parts.
std::unique_ptr<FileWriter> WriteToS3(S3Client bucket, std::string key, std::string path);

}  // namespace shoal

// TFRecord, gzip and zstd.
#include <isa-l/crc.h>

#include <bit>

#include "tests/fuzz/reading.h"

namespace {

std::string WithChecksum(std::string bytes) {
  const uint32_t crc = ~crc32_iscsi(reinterpret_cast<unsigned char*>(bytes.data()),
                                    static_cast<int>(bytes.size()), ~0U);
  const uint32_t masked = std::rotr(crc, 15) + 0xa282ead8;
  return bytes.append(reinterpret_cast<const char*>(&masked), sizeof masked);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace shoal;
  static const pb::JobSpec spec =
      fuzz::SpecWith(absl::StrCat(fuzz::kEveryFeature, ", format: tfrecord"));
  const std::string bytes(reinterpret_cast<const char*>(data), size);
  fuzz::Read(bytes, spec, Labels::kNeeded);
  // A fuzzer would never get past the checksums by itself.
  const uint64_t length = size;
  const std::string record =
      WithChecksum({reinterpret_cast<const char*>(&length), sizeof length}) + WithChecksum(bytes);
  fuzz::Read(record + record, spec, Labels::kNeeded);
  return 0;
}

// Parquet. Arrow is not instrumented, so only Shoal's own reader guides the fuzzer.
#include "tests/fuzz/reading.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace shoal;
  static const pb::JobSpec spec =
      fuzz::SpecWith(absl::StrCat(fuzz::kEveryFeature, ", format: parquet"));
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  fuzz::Read(bytes, spec, Labels::kNeeded);
  fuzz::ReadEveryColumn(bytes, spec);
  return 0;
}

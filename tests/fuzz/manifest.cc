// Manifests. What is accepted must read back the same, since that is how a master gets it.
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/spec/spec.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace shoal;
  const absl::StatusOr<pb::Job> job = ParseJob({reinterpret_cast<const char*>(data), size});
  if (!job.ok()) return 0;
  const absl::StatusOr<pb::Job> again = ParseJob(ToJsonText(*job));
  SHOAL_CHECK(again.ok() && ToJsonText(again->spec()) == ToJsonText(job->spec()));
  return 0;
}

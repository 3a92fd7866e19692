#include "ps/memory.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "absl/strings/numbers.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/text.h"
#include "lib/spec/member_name.h"

namespace shoal {
namespace {

// The kernel can take back the pages of files.
int64_t AnonymousBytes() {
  int64_t mapped = 0;
  int64_t resident = 0;
  int64_t of_files = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> of_files;
  return (resident - of_files) * getpagesize();
}

}  // namespace

int64_t MemoryLimit() {
  const std::string text = EnvironmentValue(kMemoryLimitVariable);
  int64_t limit = 0;
  if (text.empty() || (absl::SimpleAtoi(text, &limit) && limit >= 0)) return limit;
  LogWarning("%s is %s, which is no number of bytes; going on without a limit",
             kMemoryLimitVariable, Quoted(text));
  return 0;
}

void DescribeMemory(int64_t limit, pb::PsReport& report) {
  if (limit == 0) return;
  report.set_memory_limit_bytes(limit);
  report.set_overhead_bytes(std::max<int64_t>(0, AnonymousBytes() - report.memory_bytes()));
}

}  // namespace shoal

#pragma once

#include "proto/control.pb.h"

namespace shoal {

// What this process may use, by its environment. 0 if that does not say.
int64_t MemoryLimit();

// Adds the limit, and what counts against it beside the model, to a report that has `memory_bytes`.
void DescribeMemory(int64_t limit, pb::PsReport& report);

}  // namespace shoal

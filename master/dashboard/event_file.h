#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "master/dashboard/job_summary.h"

namespace shoal {

// The bytes of a TensorBoard event file for the model versions from `from` up to, but without,
// `to`. A step is a version. Steps only rise: what the job took back and trained again is left out.
std::string EventFile(const JobSummary& summary, int64_t from, int64_t to, absl::Time now);

}  // namespace shoal

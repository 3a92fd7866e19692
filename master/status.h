#pragma once

#include <string>
#include <string_view>

#include "master/job_state.h"
#include "master/workload/workload.h"

// What a master tells people and the reconciler about its job.
namespace shoal {

// The last two are for a job that has not ended.
pb::JobStatus StatusOf(const JobState& job, const Workload& workload, const std::string& message,
                       int most_evaluations);

std::string_view ActivityOf(const JobState& job, const Workload& workload);

pb::PartitionMap PartitionMapOf(const JobState& job);

}  // namespace shoal

#pragma once

#include <memory>

#include "lib/data/sources/task_plan.h"
#include "master/workload/stage.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// Returns the stage that trains up to the commit record's next milestone, in async or in sync mode.
// `plan` and `serials` must outlive it.
std::unique_ptr<Stage> MakeTrainingStage(const TaskPlan& plan,
                                         const pb::CommitRecord& commit_record,
                                         SerialSource& serials);

}  // namespace shoal

#include "master/workload/workload.h"

#include "lib/spec/spec.h"
#include "master/workload/epochs/epochs.h"
#include "master/workload/program/no_tasks.h"
#include "master/workload/program/program.h"
#include "master/workload/stream/stream.h"

namespace shoal {

std::unique_ptr<Workload> MakeWorkload(JobState& job, Committer& committer, StartingState start,
                                       absl::Time now) {
  std::unique_ptr<Workload> tasks;
  if (IsStream(job.spec())) {
    tasks = std::make_unique<Stream>(job, committer, std::move(start));
  } else if (job.spec().has_data()) {
    tasks = std::make_unique<Epochs>(job, committer, std::move(start), now);
  } else {
    tasks = std::make_unique<NoTasks>(job, committer);
  }
  if (!IsCustom(job.spec())) return tasks;
  return std::make_unique<Program>(job, committer, std::move(tasks));
}

}  // namespace shoal

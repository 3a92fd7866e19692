#include "master/workload/stage.h"

namespace shoal {

GatheringStage::GatheringStage(int64_t tasks, SerialSource& serials)
    : queue_(tasks, [this, &serials](int64_t task) {
        pb::Assignment assignment;
        assignment.set_id(serials.Next());
        Describe(task, assignment);
        return assignment;
      }) {}

void GatheringStage::OnReport(const Member& worker, absl::Time now) {
  for (const pb::TaskResult& result : worker.report.worker().results()) {
    if (const auto task = queue_.Finish(worker.id(), result.assignment(), now, now)) {
      queue_.MarkDone(*task);
      OnResult(*task, result);
    }
  }
}

}  // namespace shoal

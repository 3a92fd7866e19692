#include "lib/spec/job_status.h"

#include "lib/base/text.h"
#include "lib/spec/autoscale.h"

namespace shoal {

pb::JobStatus BlankStatus(const pb::Job& job) {
  pb::JobStatus status;
  status.set_name(job.metadata().name());
  status.set_epochs(job.spec().training().epochs());
  status.mutable_records();
  status.mutable_tasks();
  status.mutable_gradients();
  status.mutable_master();
  if (job.spec().data().has_stream()) status.mutable_stream();
  status.mutable_workers()->set_desired(job.spec().worker().replicas());
  status.mutable_ps()->set_desired(job.spec().ps().replicas());
  pb::Supervision bounds;
  CopyAutoscale(job.spec(), bounds);
  ShowAutoscale(bounds, status);
  for (const pb::ModelServerSpec& group : job.spec().model_servers())
    status.mutable_model_servers()->set_desired(status.model_servers().desired() +
                                                group.replicas());
  return status;
}

std::vector<pb::JobStatus::Group*> GroupsOf(pb::JobStatus& status) {
  std::vector groups = {status.mutable_workers(), status.mutable_ps()};
  if (status.has_model_servers()) groups.push_back(status.mutable_model_servers());
  return groups;
}

pb::JobStatus Ended(pb::JobStatus status, pb::JobStatus::Phase phase, const std::string& reason,
                    const std::string& message) {
  status.set_phase(phase);
  status.clear_activity();
  if (!reason.empty()) status.set_reason(reason);
  status.set_message(Printable(message));
  status.mutable_tasks()->set_running(0);
  for (pb::JobStatus::Group* group : GroupsOf(status)) {
    group->set_replicas(0);
    group->clear_members();
  }
  return status;
}

}  // namespace shoal

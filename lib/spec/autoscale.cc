#include "lib/spec/autoscale.h"

namespace shoal {

void CopyAutoscale(const pb::JobSpec& spec, pb::Supervision& supervision) {
  supervision.clear_worker_autoscale();
  supervision.clear_ps_autoscale();
  if (spec.worker().has_autoscale())
    *supervision.mutable_worker_autoscale() = spec.worker().autoscale();
  if (spec.ps().has_autoscale()) *supervision.mutable_ps_autoscale() = spec.ps().autoscale();
}

void ShowAutoscale(const pb::Supervision& supervision, pb::JobStatus& status) {
  status.mutable_workers()->clear_autoscale();
  status.mutable_ps()->clear_autoscale();
  if (supervision.has_worker_autoscale())
    *status.mutable_workers()->mutable_autoscale() = supervision.worker_autoscale();
  if (supervision.has_ps_autoscale())
    *status.mutable_ps()->mutable_autoscale() = supervision.ps_autoscale();
}

}  // namespace shoal

#pragma once

#include "proto/status.pb.h"

namespace shoal {

// All that there is to tell of a job, at one moment.
struct JobSummary {
  pb::JobStatus status;
  pb::EventList events;
  pb::History history;
};

}  // namespace shoal

#pragma once

#include <functional>

#include "lib/net/address.h"
#include "proto/spec.pb.h"
#include "proto/status.pb.h"

namespace shoal {

// Runs a job to its end as child processes, and returns its final status. Relative paths start at
// the current folder. SIGINT or SIGTERM suspends the job; a second one stops it without saving.
// Call it on the main thread, before any other has started.
pb::JobStatus RunLocally(const pb::Job& job, const Address& listen,
                         const std::function<void(const pb::JobStatus&)>& on_progress);

}  // namespace shoal

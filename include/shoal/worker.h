// Training a model on Shoal's tasks: in a job with spec.data, Shoal reads, pulls, pushes and
// retries, every batch counts exactly once, and sync mode gives the same bits.
#pragma once

#include <stop_token>

#include "shoal/identity.h"
#include "shoal/loop.h"
#include "shoal/model.h"

namespace shoal {

// Indexes, trains and evaluates until the master dismisses this worker. On `leave` it finishes its
// batches and hands its tasks back. Each thread makes a model of its own, perhaps at the same time.
//
// Hooks need a custom job, and run one at a time. For them a step is a batch that has been pushed,
// with the values "loss" (for each record), "records", "epoch" and "version" (that it pulled). The
// job does not wait for them: what they write after its last batch may miss the final model, and
// End() comes once their client can no longer reach it.
absl::Status WorkOnTasks(const Identity& identity, ModelFactory make_model, Hooks hooks = {},
                         std::stop_token leave = {});

// The same as a main(), to be called before any thread starts. It leaves on SIGTERM, and returns
// the exit status.
int RunWorker(ModelFactory make_model, Hooks hooks = {});

}  // namespace shoal

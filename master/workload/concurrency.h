#pragma once

#include <cstdint>

#include "proto/spec.pb.h"

namespace shoal {

// How many batches may share each call, and so how far a gradient may lag.
//
// A call costs the same however little it carries, so with many ps one for each batch would cost
// more than the arithmetic. But in async mode every batch of a call is computed from one pull.
struct Concurrency {
  struct Load {
    int64_t version = 0;  // The model's.
    int ps = 0;
    int64_t threads = 0;          // In the workers that have joined.
    int64_t planned_threads = 0;  // In all the workers that the job is to have.
    int64_t tasks = 1;            // How many can run at once.
  };
  static Concurrency For(const pb::JobSpec& spec, const Load& load);

  int batches_per_call = 1;
  int64_t max_staleness = 0;
  int lag = 0;  // How many other batches are in flight beside each one.
};

}  // namespace shoal

#pragma once

#include <cstdint>

#include "proto/checkpoint.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// How many batches may share each call, and so how far a gradient may lag.
//
// A call costs the same however little it carries, so with many ps one for each batch would cost
// more than the arithmetic. But in async mode every batch of a call is computed from one pull.
struct Sharing {
  // For a job at a version, with so many ps, so many threads in all its workers, and so many tasks
  // that can run at once.
  static Sharing For(const pb::JobSpec& spec, int64_t version, int ps, int64_t threads,
                     int64_t tasks);

  int batches_per_call = 1;
  int64_t max_staleness = 0;
  int lag = 0;  // How many other batches are in flight beside each one.
};

// A job of a few steps has no time to recover from taking most of them at once.
int64_t MostTasksAtOnce(const pb::Manifest& manifest);

}  // namespace shoal

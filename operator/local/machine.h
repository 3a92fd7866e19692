#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "proto/spec.pb.h"

// What the machine that runs a local job has to offer.
namespace shoal {

struct Machine {
  // This one, within the limits of this process's control group.
  static Machine Own();

  int cpus;
  int64_t memory_bytes;
};

// These two go by the least that a job needs, so whatever they refuse could not have run. A table's
// rows are left out, since only the data can tell how many there will be.
absl::Status CheckFits(const pb::JobSpec& spec, const Machine& machine);
int MostReplicas(const pb::JobSpec& spec, const Machine& machine);

// Tells a kill by the kernel for lack of memory from any other SIGKILL, by the kernel's count of
// them in this process's control group.
class MemoryKills {
 public:
  MemoryKills();

  // Call it often. A kill that none of our children has died of in a while was another's.
  void Update(absl::Time now);

  // For a child that has died of SIGKILL: whether such a kill accounts for it.
  bool Claim();

 private:
  int64_t accounted_;
  int64_t counted_;
  absl::Time counted_at_;
};

}  // namespace shoal

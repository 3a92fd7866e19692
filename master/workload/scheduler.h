#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "absl/time/time.h"
#include "lib/base/ids.h"
#include "proto/control.pb.h"

namespace shoal {

// How many tasks ahead a thread fetches remote data. A task may take less time than a request.
inline constexpr int kTasksAhead = 2;

// A worker that can take tasks.
struct AvailableWorker {
  MemberId id;
  int threads;
};

// A task that a worker holds, and the assignment that tells it so.
struct HeldTask {
  int64_t task;
  pb::Assignment assignment;
};

// Writes out a task as an assignment with a new id.
using MakeAssignment = std::function<pb::Assignment(int64_t task)>;

// Decides which worker holds which task. Pure.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  virtual void Schedule(std::span<const AvailableWorker> workers, absl::Time now) = 0;

  // Takes a worker's tasks back, and returns how many of them now have no holder.
  virtual int Release(MemberId worker) = 0;

  virtual int running() const = 0;

  virtual std::span<const HeldTask> HeldBy(MemberId worker) const {
    const auto found = held_.find(worker);
    return found == held_.end() ? std::span<const HeldTask>() : found->second;
  }

 protected:
  std::map<MemberId, std::vector<HeldTask>> held_;
};

}  // namespace shoal

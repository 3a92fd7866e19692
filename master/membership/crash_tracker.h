#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "master/workload/scheduler.h"
#include "proto/status.pb.h"

namespace shoal {

// Finds a task that crashes every worker that takes it, which would otherwise go on for ever. The
// master knows what a lost worker held, and only the reconciler knows whether it crashed. Pure.
class CrashTracker {
 public:
  void OnGone(const std::string& worker, std::span<const HeldTask> held);

  // Returns a message that blames a task, once too many workers have crashed on it. A crash that
  // has been seen before is ignored.
  std::optional<std::string> OnCrash(const pb::Supervision::Crash& crash);

 private:
  std::map<std::string, std::vector<std::string>> last_work_;  // By the name of the worker.
  std::map<std::string, int> crashes_by_work_;
  int crashes_seen_ = 0;
};

}  // namespace shoal

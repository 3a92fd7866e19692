#pragma once

#include <csignal>
#include <functional>
#include <initializer_list>
#include <optional>
#include <thread>

#include "absl/time/time.h"

// This process and its surroundings.
namespace shoal {

// Takes signals out of the asynchronous world: they wait until Next() is called. Construct it
// before any thread starts, since threads inherit the signal mask.
class SignalQueue {
 public:
  SignalQueue(std::initializer_list<int> signals);

  // The next signal, or nothing if none comes in time.
  std::optional<int> Next(absl::Duration timeout);

 private:
  sigset_t signals_{};
};

// Calls `on_stop`, on a thread of its own, each time SIGTERM or SIGINT arrives.
class StopWatcher {
 public:
  // Call this before any thread starts. A signal that comes before the watcher waits for it.
  static void HoldSignals();

  explicit StopWatcher(std::function<void()> on_stop);
  ~StopWatcher();

 private:
  std::jthread thread_;
};

// The CPUs that this process may run on.
int UsableCpus();

// Has malloc keep large blocks, so that each megabyte message does not map and fault fresh pages.
void KeepLargeAllocations();

}  // namespace shoal

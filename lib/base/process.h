#pragma once

#include <csignal>
#include <initializer_list>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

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

// How a role is told to end: in good order, or at once, as if its process were killed.
struct Stops {
  std::stop_token leave;
  std::stop_token halt;
};

// Turns SIGTERM and SIGINT into a request to leave. Construct it before any thread starts.
class StopWatcher {
 public:
  StopWatcher();
  ~StopWatcher();

  Stops stops() const { return {.leave = leave_.get_token()}; }

 private:
  std::stop_source leave_;
  std::jthread thread_;
};

// A variable that is not set reads as empty.
std::string EnvironmentValue(const char* variable);

// The CPUs that this process may run on.
int UsableCpus();

// For exec() and posix_spawn(): pointers into `texts`, and a null after them.
std::vector<char*> NullTerminated(std::vector<std::string>& texts);

// Has malloc keep large blocks, so that each megabyte message does not map and fault fresh pages.
void KeepLargeAllocations();

// The exit status of a process that the system has refused memory. It is ENOMEM's number.
inline constexpr int kOutOfMemoryStatus = 12;

// Has the process end with that status rather than abort, so that its end tells the cause.
void ExitWhenOutOfMemory();

// The usual limit of 1,024 open files is fewer than a large job has members.
void AllowManyConnections();

}  // namespace shoal

// The hooks that most loops want. One that is set up wrongly says so at OnConnect().
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "shoal/loop.h"

namespace shoal {

// Priority 1000. At the first connection all workers meet, and worker 0 calls Client::Restore().
// A replacement that comes later goes on from the variables as they are.
std::shared_ptr<Hook> RestoreHook(std::string checkpoint = "");

// Priorities 1001 and 1002. Worker 0 initializes the variables that its client has registered, and
// the others wait for that.
std::shared_ptr<Hook> InitializeHook();
std::shared_ptr<Hook> AwaitInitializedHook();

// On every `every`th step, prints `format` with {0}, {1} and so on replaced by the values. Without
// `print`, to the log.
std::shared_ptr<Hook> LoggerHook(Names values, std::string format, int64_t every,
                                 std::function<void(const std::string&)> print = {});

// Ends the loop once `percent` of the workers have finished. At its end it finishes, and worker 0
// then waits for that many.
std::shared_ptr<Hook> FinishRateHook(int percent);

// Priority 3000. Worker 0 calls Client::Save() at one of these intervals, and at the end.
struct CheckpointInterval {
  std::optional<int64_t> versions = {};
  std::optional<std::chrono::duration<double>> time = {};
};
std::shared_ptr<Hook> CheckpointHook(CheckpointInterval every);

}  // namespace shoal

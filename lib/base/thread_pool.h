#pragma once

#include <deque>
#include <functional>
#include <thread>
#include <vector>

#include "lib/base/mutex.h"

namespace shoal {

// Runs jobs in the order given. The destructor waits for all of them. Thread-safe.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);

  void Add(std::function<void()> job);

 private:
  void Work(const std::stop_token& stop);

  Mutex mutex_;
  ConditionVariable added_;
  std::deque<std::function<void()>> jobs_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_;
};

}  // namespace shoal

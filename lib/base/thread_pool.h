#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace shoal {

// Runs jobs in the order given. The destructor waits for all of them.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);

  void Add(std::function<void()> job);

 private:
  void Work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any added_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::jthread> threads_;
};

}  // namespace shoal

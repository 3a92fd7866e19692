#include "lib/base/thread_pool.h"

namespace shoal {

ThreadPool::ThreadPool(int threads) {
  for (int i = 0; i < threads; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) { Work(stop); });
  }
}

void ThreadPool::Add(std::function<void()> job) {
  const MutexLock lock(mutex_);
  jobs_.push_back(std::move(job));
  added_.notify_one();
}

void ThreadPool::Work(const std::stop_token& stop) {
  const MutexLock lock(mutex_);
  const auto has_job = [this] {
    mutex_.AssertHeld();
    return !jobs_.empty();
  };
  while (added_.wait(mutex_, stop, has_job)) {
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    const MutexUnlock unlock(mutex_);
    job();
  }
}

}  // namespace shoal

#pragma once

#include <condition_variable>
#include <mutex>

#include "absl/base/thread_annotations.h"

// The standard mutex with Clang's annotations, which the linter checks. A shared field says which
// mutex guards it with ABSL_GUARDED_BY, and a function that needs one held says so with
// ABSL_EXCLUSIVE_LOCKS_REQUIRED. Abseil's own mutex would be invisible to ThreadSanitizer, since
// Debian's build of it is not instrumented.
namespace shoal {

class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

  // For a callback that runs under the lock, such as a wait's predicate. The linter looks at each
  // function alone, and so cannot tell.
  void AssertHeld() const ABSL_ASSERT_EXCLUSIVE_LOCK() {}

 private:
  std::mutex mutex_;
};

// Holds a mutex for a scope.
class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
    mutex_.lock();
  }
  ~MutexLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;

 private:
  Mutex& mutex_;
};

// Abseil has no annotation for a scope that begins by releasing a mutex.
#ifdef __clang__
#define SHOAL_RELEASES(mutex) __attribute__((release_capability(mutex)))
#else
#define SHOAL_RELEASES(mutex)
#endif

// Lets go of a held mutex for a scope.
class ABSL_SCOPED_LOCKABLE MutexUnlock {
 public:
  explicit MutexUnlock(Mutex& mutex) SHOAL_RELEASES(mutex) : mutex_(mutex) { mutex_.unlock(); }
  ~MutexUnlock() ABSL_UNLOCK_FUNCTION() { mutex_.lock(); }
  MutexUnlock(const MutexUnlock&) = delete;
  MutexUnlock& operator=(const MutexUnlock&) = delete;

 private:
  Mutex& mutex_;
};

// Its waits take the held Mutex itself.
using ConditionVariable = std::condition_variable_any;

}  // namespace shoal

// SIGINT and SIGTERM, while Python waits for C++.
#pragma once

#include <array>
#include <csignal>
#include <functional>

namespace shoal::python {

// While it lives, the two signals act as in a C++ program: they end the process, unless this thread
// blocks them for a StopWatcher. Threads that Python's libraries started earlier then pass them on.
class SignalsAsInAProgram {
 public:
  SignalsAsInAProgram();
  ~SignalsAsInAProgram();
  SignalsAsInAProgram(const SignalsAsInAProgram&) = delete;

 private:
  std::array<struct sigaction, 2> handlers_{};
  sigset_t mask_{};
};

// Python acts on Ctrl-C only once C++ returns to it. So if this lives on for a moment after one
// that will raise KeyboardInterrupt, another thread calls `cancel`. Make it with the GIL.
class InterruptWatch {
 public:
  explicit InterruptWatch(std::function<void()> cancel);
  ~InterruptWatch();
  InterruptWatch(const InterruptWatch&) = delete;

 private:
  const bool is_watching_;
};

}  // namespace shoal::python

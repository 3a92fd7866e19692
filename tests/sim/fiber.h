#pragma once

#include <ucontext.h>

#include <functional>
#include <memory>

namespace shoal::sim {

// A function with a stack of its own, which runs only while its caller waits in Resume(). So code
// that blocks can take part in a simulation on one thread. Let it finish, or what it holds is
// leaked.
class Fiber {
 public:
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // Runs the body until it yields or finishes.
  void Resume();
  // For the body to call. It returns at the next Resume().
  void Yield();

  bool finished() const { return finished_; }

 private:
  struct Context {
    ucontext_t registers{};
    const void* stack = nullptr;
    size_t stack_bytes = 0;
  };

  static void Main();
  static void Switch(Context& from, Context& to);

  const std::function<void()> body_;
  const std::unique_ptr<char[]> stack_;
  Context own_;
  Context caller_;
  bool finished_ = false;
};

}  // namespace shoal::sim

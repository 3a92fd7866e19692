#include "tests/sim/fiber.h"

#include "lib/base/status.h"

// AddressSanitizer must be told of each change of stack.
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#define SHOAL_IF_ASAN(statement) statement
#else
#define SHOAL_IF_ASAN(statement)
#endif

namespace shoal::sim {
namespace {

constexpr size_t kStackBytes = 512 << 10;

// makecontext() can pass no pointer to Main().
thread_local Fiber* resumed_fiber = nullptr;

}  // namespace

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)),
      stack_(std::make_unique_for_overwrite<char[]>(kStackBytes)),
      own_{.stack = stack_.get(), .stack_bytes = kStackBytes} {
  SHOAL_CHECK(getcontext(&own_.registers) == 0);
  own_.registers.uc_stack = {.ss_sp = stack_.get(), .ss_size = kStackBytes};
  own_.registers.uc_link = &caller_.registers;
  makecontext(&own_.registers, Main, 0);
}

void Fiber::Resume() {
  SHOAL_CHECK(!finished_);
  resumed_fiber = this;
  Switch(caller_, own_);
}

void Fiber::Yield() { Switch(own_, caller_); }

void Fiber::Main() {
  Fiber& fiber = *resumed_fiber;
  SHOAL_IF_ASAN(Context& caller = fiber.caller_);
  SHOAL_IF_ASAN(__sanitizer_finish_switch_fiber(nullptr, &caller.stack, &caller.stack_bytes));
  fiber.body_();
  fiber.finished_ = true;
  SHOAL_IF_ASAN(__sanitizer_start_switch_fiber(nullptr, caller.stack, caller.stack_bytes));
}

void Fiber::Switch(Context& from, Context& to) {
  SHOAL_IF_ASAN(void* fake_stack = nullptr);
  SHOAL_IF_ASAN(__sanitizer_start_switch_fiber(&fake_stack, to.stack, to.stack_bytes));
  SHOAL_CHECK(swapcontext(&from.registers, &to.registers) == 0);
  SHOAL_IF_ASAN(__sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr));
}

}  // namespace shoal::sim

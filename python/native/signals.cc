#include "python/native/signals.h"

#include <pthread.h>
#include <semaphore.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <vector>

#include "lib/base/mutex.h"
#include "python/native/interop.h"

namespace shoal::python {
namespace {

constexpr std::array kStops = {SIGINT, SIGTERM};

std::atomic<pid_t> program_pid = 0;
std::atomic<pid_t> program_thread = 0;

// Any other thread blocks the signal from now on, so that it soon reaches the one that waits for
// it.
void PassOn(int number, siginfo_t* /*info*/, void* context) {
  const bool is_forked_child = getpid() != program_pid;
  if (gettid() == program_thread || is_forked_child) {
    std::signal(number, SIG_DFL);
  } else {
    sigaddset(&static_cast<ucontext_t*>(context)->uc_sigmask, number);
  }
  kill(getpid(), number);
}

// The main thread's waits, which may nest, and the thread that cancels them. It is never destroyed.
class InterruptMonitor {
 public:
  static InterruptMonitor& Get() {
    static InterruptMonitor& monitor = *new InterruptMonitor;
    return monitor;
  }

  // False if Ctrl-C is not Python's to turn into KeyboardInterrupt.
  bool Begin(std::function<void()> cancel) {
    const py::module_ signal = py::module_::import_("signal");
    if (!signal.attr("getsignal")(SIGINT).is(signal.attr("default_int_handler"))) return false;
    const MutexLock lock(mutex_);
    if (waits_.empty()) {
      sigaction(SIGINT, nullptr, &pythons_);
      const bool is_replaced = (pythons_.sa_flags & SA_SIGINFO) != 0 ||
                               pythons_.sa_handler == SIG_DFL || pythons_.sa_handler == SIG_IGN;
      if (is_replaced) return false;
      struct sigaction own = pythons_;
      own.sa_handler = Notice;
      sigaction(SIGINT, &own, nullptr);
    }
    waits_.emplace_back(++begun_, std::move(cancel));
    return true;
  }

  void End() {
    const MutexLock lock(mutex_);
    waits_.pop_back();
    struct sigaction now {};
    if (waits_.empty() && sigaction(SIGINT, nullptr, &now) == 0 && now.sa_handler == Notice)
      sigaction(SIGINT, &pythons_, nullptr);
  }

 private:
  InterruptMonitor() {
    sem_init(&interrupts_, /*pshared=*/0, 0);
    std::thread([this] { Watch(); }).detach();
  }

  static void Notice(int number) {
    InterruptMonitor& monitor = Get();
    monitor.pythons_.sa_handler(number);
    monitor.begun_before_interrupt_ = monitor.begun_.load();
    sem_post(&monitor.interrupts_);
  }

  // Most calls end by themselves within the grace period, and so need not be cancelled.
  [[noreturn]] void Watch() {
    constexpr std::chrono::milliseconds kGrace(250);
    while (true) {
      if (sem_wait(&interrupts_) != 0) continue;
      const int64_t begun_before = begun_before_interrupt_;
      std::this_thread::sleep_for(kGrace);
      const MutexLock lock(mutex_);
      if (!waits_.empty() && waits_.back().first <= begun_before) waits_.back().second();
    }
  }

  struct sigaction pythons_ {};
  sem_t interrupts_{};
  std::atomic<int64_t> begun_ = 0;
  std::atomic<int64_t> begun_before_interrupt_ = 0;
  Mutex mutex_;
  // Each wait's number, and what cancels it. The innermost is last.
  std::vector<std::pair<int64_t, std::function<void()>>> waits_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

SignalsAsInAProgram::SignalsAsInAProgram() {
  program_pid = getpid();
  program_thread = gettid();
  pthread_sigmask(SIG_BLOCK, nullptr, &mask_);
  struct sigaction pass_on {};
  pass_on.sa_sigaction = PassOn;
  pass_on.sa_flags = SA_SIGINFO | SA_RESTART;
  for (size_t i = 0; i < kStops.size(); ++i) sigaction(kStops[i], &pass_on, &handlers_[i]);
}

SignalsAsInAProgram::~SignalsAsInAProgram() {
  for (size_t i = 0; i < kStops.size(); ++i) sigaction(kStops[i], &handlers_[i], nullptr);
  pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
}

InterruptWatch::InterruptWatch(std::function<void()> cancel)
    : is_watching_(gettid() == getpid() && InterruptMonitor::Get().Begin(std::move(cancel))) {}

InterruptWatch::~InterruptWatch() {
  if (is_watching_) InterruptMonitor::Get().End();
}

}  // namespace shoal::python

#include "lib/base/process.h"

#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>

#include <unistd.h>
#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

namespace shoal {
namespace {

constexpr int kWakeSignal = SIGUSR2;

SignalQueue StopSignals() { return SignalQueue({SIGTERM, SIGINT, kWakeSignal}); }

}  // namespace

SignalQueue::SignalQueue(std::initializer_list<int> signals) {
  sigemptyset(&signals_);
  for (const int signal : signals) sigaddset(&signals_, signal);
  pthread_sigmask(SIG_BLOCK, &signals_, nullptr);
}

std::optional<int> SignalQueue::Next(absl::Duration timeout) {
  const timespec wait = absl::ToTimespec(timeout);
  const int signal = sigtimedwait(&signals_, nullptr, &wait);
  return signal < 0 ? std::nullopt : std::optional(signal);
}

StopWatcher::StopWatcher() {
  thread_ = std::jthread([this, signals = StopSignals()](const std::stop_token& stop) mutable {
    while (!stop.stop_requested()) {
      if (signals.Next(absl::Hours(1)).value_or(kWakeSignal) != kWakeSignal) leave_.request_stop();
    }
  });
}

StopWatcher::~StopWatcher() {
  thread_.request_stop();
  pthread_kill(thread_.native_handle(), kWakeSignal);
}

std::string EnvironmentValue(const char* variable) {
  const char* const value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

int UsableCpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

std::vector<char*> NullTerminated(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

void ExitWhenOutOfMemory() {
  std::set_new_handler([] { _exit(kOutOfMemoryStatus); });
}

void AllowManyConnections() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

void KeepLargeAllocations() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
}

}  // namespace shoal

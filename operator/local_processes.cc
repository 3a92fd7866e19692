#include "operator/local_processes.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <set>

#include "lib/core/log.h"
#include "lib/core/status.h"
#include "lib/io/descriptor.h"

namespace shoal {
namespace {

// By this name it is still the same program if its file is replaced while the job runs.
constexpr const char* kThisProgram = "/proc/self/exe";

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

// Between fork and exec, where nothing may lock or allocate. posix_spawn cannot set the signal.
[[noreturn]] void BecomeChild(pid_t parent, int input, char* const* arguments,
                              char* const* environment) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  setpgid(0, 0);  // Ctrl-C is for the parent alone, which then winds the job down in order.
  signal(SIGTTOU, SIG_IGN);
  dup2(input, STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  close_range(STDERR_FILENO + 1, ~0U, 0);
  execve(kThisProgram, arguments, environment);
  _exit(127);
}

void NoteExit(int status, Instance& child) {
  static const std::set<int> own_faults = {SIGABRT, SIGBUS, SIGFPE,  SIGILL,
                                           SIGSEGV, SIGSYS, SIGTRAP, SIGXCPU};
  const bool crashed =
      WIFEXITED(status) ? WEXITSTATUS(status) != 0 : own_faults.contains(WTERMSIG(status));
  child.state = crashed ? Instance::State::kCrashed : Instance::State::kExited;
  if (!crashed) return;
  child.cause = WIFEXITED(status) ? absl::StrFormat("exit status %d", WEXITSTATUS(status))
                                  : absl::StrFormat("SIG%s", sigabbrev_np(WTERMSIG(status)));
  LogWarning("%s crashed: %s", child.name, child.cause);
}

bool IsAlive(const Instance& child) {
  return child.state == Instance::State::kRunning || child.state == Instance::State::kStopping;
}

}  // namespace

LocalProcesses::LocalProcesses(const std::map<std::string, std::string>& environment) {
  std::error_code unused;
  program_ = std::filesystem::read_symlink(kThisProgram, unused);
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!environment.contains(text.substr(0, text.find('=')))) environment_.push_back(text);
  }
  for (const auto& [name, value] : environment)
    environment_.push_back(absl::StrFormat("%s=%s", name, value));
  signal(SIGCHLD, SIG_DFL);  // If it were inherited as ignored, exits would go unreported.
}

LocalProcesses::~LocalProcesses() {
  for (const auto& [name, child] : children_) Kill(name);
  for (const auto& [name, child] : children_) {
    if (IsAlive(child)) waitpid(child.pid, nullptr, 0);
  }
}

absl::Status LocalProcesses::Start(Role role, const std::string& name,
                                   std::vector<std::string> arguments, const std::string& input) {
  const Descriptor input_file(memfd_create("input", MFD_CLOEXEC));
  if (!input_file.valid() ||
      pwrite(input_file.get(), input.data(), input.size(), 0) != std::ssize(input)) {
    return SystemError("start " + name);
  }
  arguments.insert(arguments.begin(), {program_, NameOf(role)});
  const std::vector<char*> argument_pointers = Pointers(arguments);
  const std::vector<char*> environment_pointers = Pointers(environment_);
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) return SystemError("start " + name);
  if (pid == 0)
    BecomeChild(parent, input_file.get(), argument_pointers.data(), environment_pointers.data());
  children_[name] = {.name = name, .role = role, .pid = pid};
  return absl::OkStatus();
}

void LocalProcesses::Stop(const std::string& name) {
  Instance& child = children_.at(name);
  if (!IsAlive(child)) return;
  child.state = Instance::State::kStopping;
  kill(child.pid, SIGTERM);
}

void LocalProcesses::Kill(const std::string& name) {
  if (const Instance& child = children_.at(name); IsAlive(child)) kill(child.pid, SIGKILL);
}

std::vector<Instance> LocalProcesses::List() {
  std::vector<Instance> all;
  for (auto& [name, child] : children_) {
    int status = 0;
    if (IsAlive(child) && waitpid(child.pid, &status, WNOHANG) == child.pid)
      NoteExit(status, child);
    all.push_back(child);
  }
  return all;
}

}  // namespace shoal

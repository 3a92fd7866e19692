#include "operator/local/local_processes.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>
#include <set>

#include "absl/strings/str_split.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/io/descriptor.h"

namespace shoal {
namespace {

// By this name it is still the same program if its file is replaced while the job runs.
constexpr const char* kThisProgram = "/proc/self/exe";

std::vector<std::string> EnvironmentWith(const std::map<std::string, std::string>& added) {
  std::vector<std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!added.contains(text.substr(0, text.find('=')))) environment.push_back(text);
  }
  for (const auto& [name, value] : added)
    environment.push_back(absl::StrFormat("%s=%s", name, value));
  return environment;
}

absl::StatusOr<std::string> FindProgram(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  const std::string folders = is_path ? "" : EnvironmentValue("PATH");
  for (const absl::string_view folder : absl::StrSplit(folders, ':')) {
    std::string path =
        is_path ? name : (std::filesystem::path(std::string(folder)) / name).string();
    if (std::error_code error; (is_path || !folder.empty()) &&
                               std::filesystem::is_regular_file(path, error) &&
                               access(path.c_str(), X_OK) == 0)
      return path;
  }
  return Error(absl::StatusCode::kNotFound, "there is no program %s %s", Quoted(name),
               is_path ? "that can be run; a relative path starts at the manifest's folder"
                       : "on the PATH; for one beside the manifest, put ./ before it");
}

// Between fork and exec, where nothing may lock or allocate. posix_spawn cannot set the signal.
[[noreturn]] void BecomeChild(pid_t parent, int input, bool is_own, const char* program,
                              char* const* arguments, char* const* environment) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  setpgid(0, 0);  // Ctrl-C is for the parent alone, which then winds the job down in order.
  signal(SIGTTOU, SIG_IGN);
  if (!is_own) {  // Shoal's own take these up when they are ready for them.
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    signal(SIGPIPE, SIG_DFL);
  }
  dup2(input, STDIN_FILENO);
  dup2(STDERR_FILENO, STDOUT_FILENO);
  close_range(STDERR_FILENO + 1, ~0U, 0);
  execve(program, arguments, environment);
  _exit(127);
}

// It is not reaped, so its number is still its own.
bool HasExited(const Instance& child) {
  siginfo_t info{};
  return waitid(P_PID, child.pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0 &&
         info.si_pid == child.pid;
}

bool IsAlive(const Instance& child) {
  return child.state == Instance::State::kRunning || child.state == Instance::State::kStopping;
}

}  // namespace

LocalProcesses::LocalProcesses() {
  signal(SIGCHLD, SIG_DFL);  // If it were inherited as ignored, exits would go unreported.
}

LocalProcesses::~LocalProcesses() {
  for (const auto& [name, child] : children_) Kill(name);
  for (const auto& [name, child] : children_) {
    if (IsAlive(child)) waitpid(child.pid, nullptr, 0);
  }
}

absl::Status LocalProcesses::Start(Instance instance, Command command) {
  const std::string& name = instance.name;
  const std::string& input = command.input;
  std::error_code unused;
  if (command.is_own)
    command.words.insert(command.words.begin(),
                         std::filesystem::read_symlink(kThisProgram, unused));
  SHOAL_ASSIGN_OR_RETURN(const std::string program,
                         command.is_own ? kThisProgram : FindProgram(command.words[0]));
  const Descriptor input_file(memfd_create("input", MFD_CLOEXEC));
  if (!input_file.valid() ||
      pwrite(input_file.get(), input.data(), input.size(), 0) != std::ssize(input)) {
    return SystemError("start " + name);
  }
  std::vector<std::string> environment = EnvironmentWith(command.environment);
  const std::vector<char*> argument_pointers = NullTerminated(command.words);
  const std::vector<char*> environment_pointers = NullTerminated(environment);
  const pid_t parent = getpid();
  const pid_t pid = fork();
  if (pid < 0) return SystemError("start " + name);
  if (pid == 0)
    BecomeChild(parent, input_file.get(), command.is_own, program.c_str(), argument_pointers.data(),
                environment_pointers.data());
  setpgid(pid, pid);  // Here too, so that its group exists before anything is sent to it.
  instance.pid = pid;
  children_[name] = instance;
  return absl::OkStatus();
}

void LocalProcesses::Stop(const std::string& name) {
  Instance& child = children_.at(name);
  if (!IsAlive(child)) return;
  child.state = Instance::State::kStopping;
  kill(-child.pid, SIGTERM);
}

void LocalProcesses::Kill(const std::string& name) {
  if (const Instance& child = children_.at(name); IsAlive(child)) kill(-child.pid, SIGKILL);
}

void LocalProcesses::NoteExit(int status, Instance& child) {
  static const std::set<int> own_faults = {SIGABRT, SIGBUS, SIGFPE,  SIGILL,
                                           SIGSEGV, SIGSYS, SIGTRAP, SIGXCPU};
  if (WIFEXITED(status)) {
    if (status != 0) child.cause = CauseOfExit(child.role, WEXITSTATUS(status));
  } else if (own_faults.contains(WTERMSIG(status))) {
    child.cause = absl::StrFormat("SIG%s", sigabbrev_np(WTERMSIG(status)));
  } else if (WTERMSIG(status) == SIGKILL && memory_kills_.Claim()) {
    child.cause = kOomKilled;
  }
  child.succeeded = status == 0 && child.state != Instance::State::kStopping;
  child.state = child.cause.empty() ? Instance::State::kExited : Instance::State::kCrashed;
  if (!child.cause.empty()) LogWarning("%s crashed: %s", child.name, child.cause);
}

std::vector<Instance> LocalProcesses::List() {
  memory_kills_.Update(Now());
  std::vector<Instance> all;
  for (auto& [name, child] : children_) {
    int status = 0;
    if (IsAlive(child) && HasExited(child)) {
      kill(-child.pid, SIGKILL);  // What a script has left behind.
      waitpid(child.pid, &status, 0);
      NoteExit(status, child);
    }
    all.push_back(child);
  }
  return all;
}

}  // namespace shoal

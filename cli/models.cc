#include "cli/models.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/spec.h"

namespace shoal::cli {
namespace {

struct Command {
  std::vector<std::string> arguments;
  ModelFactory torch_models;
};

Command& ThisCommand() {
  static Command command;
  return command;
}

// A wheel's command names its environment's Python.
std::string ChoosePython() {
  const std::string chosen = EnvironmentValue("SHOAL_PYTHON");
  return chosen.empty() ? "python3" : chosen;
}

bool HasThePackage(const std::string& python) {
  std::vector<std::string> words = {
      python, "-P", "-c",
      "import importlib.util, sys; sys.exit(not importlib.util.find_spec('shoal'))"};
  pid_t child = 0;
  int status = 0;
  return posix_spawnp(&child, python.c_str(), nullptr, nullptr, NullTerminated(words).data(),
                      environ) == 0 &&
         waitpid(child, &status, 0) == child && status == 0;
}

// The command will want its ports again. Other descriptors may be its input, as /dev/fd/N.
void CloseSocketsOnExec() {
  std::error_code ignored;
  for (const auto& open : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int descriptor = std::atoi(open.path().filename().c_str());
    if (descriptor > STDERR_FILENO && open.is_socket(ignored))
      fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
}

}  // namespace

void RememberCommand(std::vector<std::string> arguments, ModelFactory torch_models) {
  ThisCommand() = {std::move(arguments), std::move(torch_models)};
}

absl::StatusOr<ModelFactory> TorchModels() {
  const Command& command = ThisCommand();
  if (command.torch_models) return command.torch_models;
  const std::string python = ChoosePython();
  if (!HasThePackage(python)) {
    return Error(absl::StatusCode::kFailedPrecondition,
                 "a torch model needs Python 3.11 or later with the package shoal, which %s is "
                 "not. Install it with its extra: pip install '.[torch]' in Shoal's checkout. Or "
                 "name another Python in SHOAL_PYTHON, or on Kubernetes use the Python image",
                 Quoted(python));
  }
  std::vector<std::string> words = {python, "-P", "-m", "shoal._torch_host"};
  words.insert(words.end(), command.arguments.begin(), command.arguments.end());
  // NumPy's threads would take the signals that a command waits for.
  setenv("OPENBLAS_NUM_THREADS", "1", /*replace=*/0);
  // Every process must walk a set of names in one order, or build another model from it.
  setenv("PYTHONHASHSEED", "0", /*replace=*/0);
  // Tensors come and go all over the heap, and huge pages take a tenth off a step.
  setenv("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1", /*replace=*/0);
  CloseSocketsOnExec();
  execvp(python.c_str(), NullTerminated(words).data());
  return SystemError("start " + python);
}

absl::StatusOr<ModelFactory> ModelsOf(const pb::JobSpec& spec) {
  if (IsTorch(spec)) return TorchModels();
  if (!IsCustom(spec)) return MakeBuiltInModel;
  return Invalid(
      "only its own program can run a custom model; call shoal::PredictFiles() or use an "
      "estimator there");
}

}  // namespace shoal::cli

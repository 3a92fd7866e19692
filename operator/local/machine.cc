#include "operator/local/machine.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/data/features/features.h"
#include "lib/net/rpc.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

// With more than these, a process waits so long for its turn that its lease runs out.
constexpr int kMostProcessesForEachCpu = 100;
constexpr double kBytesOfAProcess = 16 << 20;
constexpr double kBytesOfPyTorch = 150 << 20;
constexpr double kGibibyte = 1 << 30;

// This process's memory control group and those above it, in either version. A container may show
// only the last.
const std::vector<std::filesystem::path>& MemoryGroups() {
  static const auto& groups = *new std::vector<std::filesystem::path>([] {
    std::vector<std::filesystem::path> found;
    std::ifstream own("/proc/self/cgroup");
    for (std::string line; std::getline(own, line);) {
      const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
      if (fields.size() < 3 || (!fields[1].empty() && fields[1] != "memory")) continue;
      for (std::filesystem::path group = fields[2];; group = group.parent_path()) {
        found.push_back("/sys/fs/cgroup" / std::filesystem::path(fields[1]) /
                        group.relative_path());
        if (!group.has_relative_path()) break;
      }
    }
    return found;
  }());
  return groups;
}

int64_t CountMemoryKills() {
  std::vector<std::filesystem::path> files;
  for (const std::filesystem::path& group : MemoryGroups())
    files.insert(files.end(), {group / "memory.events", group / "memory.oom_control"});
  files.emplace_back("/proc/vmstat");
  for (const std::filesystem::path& path : files) {
    std::ifstream file(path);
    std::string name;
    for (int64_t count = 0; file >> name >> count;) {
      if (name == "oom_kill") return count;
    }
  }
  return 0;
}

// The weights of a built-in model's hidden layers.
double BytesOfLayers(const pb::JobSpec& spec) {
  if (!HasHiddenLayers(spec.model())) return 0;
  const Features features(spec);
  double width = static_cast<double>(features.keyed_inputs({})) * spec.model().embedding_dim() +
                 static_cast<double>(features.dense_inputs());
  double weights = 0;
  for (const int next : spec.model().hidden()) weights += std::exchange(width, next) * next;
  return weights * sizeof(float);
}

// A worker's thread has the weights as they were pulled, as it computes with them, and their
// gradient.
double BytesOfAWorker(const pb::JobSpec& spec) {
  return kBytesOfAProcess + (IsTorch(spec) ? kBytesOfPyTorch : 0) +
         3 * BytesOfLayers(spec) * std::max(1, spec.worker().threads());
}

// The ps have the weights, a copy of them to save, and a gradient.
double BytesBesideWorkers(const pb::JobSpec& spec) {
  int processes = 1 + spec.ps().replicas();
  for (const pb::ModelServerSpec& group : spec.model_servers()) processes += group.replicas();
  return processes * kBytesOfAProcess + 3 * BytesOfLayers(spec);
}

}  // namespace

Machine Machine::Own() {
  Machine machine{.cpus = UsableCpus(), .memory_bytes = sysconf(_SC_PHYS_PAGES) * getpagesize()};
  for (const std::filesystem::path& group : MemoryGroups()) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      if (int64_t limit = 0; std::ifstream(group / name) >> limit)
        machine.memory_bytes = std::min(machine.memory_bytes, limit);
    }
  }
  return machine;
}

absl::Status CheckFits(const pb::JobSpec& spec, const Machine& machine) {
  const int workers = spec.worker().replicas();
  int replicas = workers + spec.ps().replicas();
  for (const pb::ModelServerSpec& group : spec.model_servers()) replicas += group.replicas();
  if (const int most = kMostProcessesForEachCpu * machine.cpus; replicas > most) {
    return Invalid(
        "the job has %d replicas, and this machine's %d CPUs can run %d; lower "
        "spec.worker.replicas or spec.ps.replicas, or use a cluster",
        replicas, machine.cpus, most);
  }
  const double needed = BytesBesideWorkers(spec) + workers * BytesOfAWorker(spec);
  if (const auto memory = static_cast<double>(machine.memory_bytes); needed > memory) {
    return Invalid(
        "the job needs at least %.2f GiB of memory, and this machine has %.2f; lower "
        "spec.worker.replicas%s, or use a cluster",
        needed / kGibibyte, memory / kGibibyte,
        HasHiddenLayers(spec.model()) ? " or spec.model.hidden" : "");
  }
  if (const double share = BytesOfLayers(spec) / spec.ps().replicas();
      share >= kLargestRpcMessage) {
    return Invalid(
        "each ps would hold %.2f GiB of layers, and can send 1 GiB at once; lower "
        "spec.model.hidden, or raise spec.ps.replicas",
        share / kGibibyte);
  }
  return absl::OkStatus();
}

int MostReplicas(const pb::JobSpec& spec, const Machine& machine) {
  const double spare = static_cast<double>(machine.memory_bytes) - BytesBesideWorkers(spec);
  return static_cast<int>(std::min<double>(kMostProcessesForEachCpu * machine.cpus,
                                           spec.ps().replicas() + spare / BytesOfAWorker(spec)));
}

MemoryKills::MemoryKills() : accounted_(CountMemoryKills()), counted_(accounted_) {}

void MemoryKills::Update(absl::Time now) {
  constexpr absl::Duration kTimeToDie = absl::Seconds(20);  // Giving back much memory is slow.
  if (const int64_t count = CountMemoryKills(); std::exchange(counted_, count) != count)
    counted_at_ = now;
  if (now > counted_at_ + kTimeToDie) accounted_ = counted_;
}

bool MemoryKills::Claim() {
  if (CountMemoryKills() <= accounted_) return false;
  ++accounted_;
  return true;
}

}  // namespace shoal

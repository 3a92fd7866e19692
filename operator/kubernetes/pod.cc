#include "operator/kubernetes/pod.h"

#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"
#include "operator/kubernetes/shoal_job.h"

namespace shoal::kubernetes {
namespace {

using State = Instance::State;

// A shell's way, which container runtimes follow.
constexpr int kKilled = 128 + SIGKILL;
constexpr int kTerminated = 128 + SIGTERM;

absl::Time TimeAt(const Json& json, const char* key) {
  return ParseTimestamp(TextAt(json, key)).value_or(absl::UnixEpoch());
}

// The last two lines, as one.
std::string EndOf(const std::string& log) {
  constexpr size_t kLongest = 500;
  const std::vector<std::string> lines = absl::StrSplit(log, '\n', absl::SkipWhitespace());
  const auto last = lines.end() - std::min<ptrdiff_t>(2, std::ssize(lines));
  return Printable(absl::StrJoin(last, lines.end(), " / ").substr(0, kLongest));
}

// `end` is a container's terminated state.
void ReadEnd(const Json& end, const Json& container, Pod& pod) {
  const int64_t code = NumberAt(end, "exitCode");
  const std::string limit = TextAt(container, "resources", "limits", "memory");
  const std::string of_limit = limit.empty() ? "" : " at its memory limit of " + limit;
  // Runtimes often miss an out-of-memory kill in a container's first moments.
  const bool just_started =
      At(end, "startedAt").is_string() &&
      TimeAt(end, "finishedAt") - TimeAt(end, "startedAt") <= absl::Seconds(2);
  std::string& cause = pod.instance.cause;
  const std::string reason = TextAt(end, "reason");
  if (reason == "Unknown" || reason == "ContainerStatusUnknown") {
    pod.reason = reason;
    pod.message = "its node or its container runtime was restarted";
  } else if (reason == kOomKilled) {
    cause = kOomKilled + of_limit;
  } else if (code == kKilled && just_started && !limit.empty()) {
    cause = "SIGKILL as it started, most likely OOMKilled" + of_limit;
  } else if (code == kKilled || code == kTerminated) {
    pod.reason = "Killed";
    pod.message = absl::StrCat("exit status ", code);
  } else if (code != 0) {
    const std::string said = EndOf(TextAt(end, "message"));
    cause = absl::StrCat(CauseOfExit(pod.instance.role, code), said.empty() ? "" : ": ", said);
  }
  if (!cause.empty() && TextAt(container, "name") != "shoal")
    cause = absl::StrCat("its container ", TextAt(container, "name"), ", with ", cause);
  pod.instance.succeeded = code == 0 && pod.reason.empty();
  pod.instance.state = cause.empty() ? State::kExited : State::kCrashed;
}

void ReadWait(const Json& status, Pod& pod) {
  pod.instance.state = State::kPending;
  if (const Json& scheduled = FindIn(At(status, "conditions"), "type", "PodScheduled");
      At(scheduled, "status") == "False") {
    pod.instance.state = State::kCrowdedOut;
    pod.reason = TextAt(scheduled, "reason");
    pod.message = TextAt(scheduled, "message");
  }
  for (const char* list : {"initContainerStatuses", "containerStatuses"}) {
    for (const Json& container : At(status, list)) {
      const Json& waiting = At(container, "state", "waiting");
      if (TextAt(waiting, "message").empty()) continue;  // It is only being created.
      pod.reason = TextAt(waiting, "reason");
      pod.message = TextAt(waiting, "message");
    }
  }
}

void ReadState(const Json& object, Pod& pod) {
  const Json& status = At(object, "status");
  const Json& own = At(FindIn(At(status, "containerStatuses"), "name", "shoal"), "state");
  const std::string phase = TextAt(status, "phase");
  if (own.contains("terminated")) {
    ReadEnd(At(own, "terminated"), FindIn(At(object, "spec", "containers"), "name", "shoal"), pod);
  } else if (phase == "Failed" || phase == "Succeeded") {
    pod.instance.state = State::kExited;
    for (const Json& init : At(status, "initContainerStatuses")) {
      const Json& end = At(init, "state", "terminated");
      if (NumberAt(end, "exitCode") == 0 || pod.instance.state == State::kCrashed) continue;
      ReadEnd(end, FindIn(At(object, "spec", "initContainers"), "name", TextAt(init, "name")), pod);
    }
  } else if (own.contains("running")) {
    pod.instance.state = State::kRunning;
  } else {
    ReadWait(status, pod);
  }
}

// However it then ends, it is no crash, unless a ps has filled its node: its replacement would too.
void ReadDisruption(const Json& object, Pod& pod) {
  const Json& status = At(object, "status");
  const Json& target = FindIn(At(status, "conditions"), "type", "DisruptionTarget");
  const Json& disruption = At(target, "status") == "True" ? target : status;
  if (!disruption.contains("reason") && !pod.grace_ends) return;
  if (!pod.is_alive()) pod.instance.state = State::kExited;
  pod.instance.succeeded = false;
  pod.reason = TextAt(disruption, "reason");
  pod.message = TextAt(disruption, "message");
  // The kubelet names a container only if that uses more than it has requested.
  if (pod.instance.role == Role::kPs && !pod.is_alive() && !pod.grace_ends &&
      absl::StrContains(pod.message, "low on resource: memory") &&
      absl::StrContains(pod.message, "Container shoal was using")) {
    pod.instance.state = State::kCrashed;
    pod.instance.cause = "eviction, for using more memory than it requests";
  }
  if (pod.is_alive() && pod.grace_ends) pod.instance.state = State::kStopping;
  // Deleted by force, and held back only by a finalizer.
  if (At(object, "metadata", "deletionGracePeriodSeconds") == 0)
    pod.instance.state = State::kBystander;
}

}  // namespace

Pod Pod::From(const Json& object) {
  const Json& metadata = At(object, "metadata");
  const Json& status = At(object, "status");
  Pod pod{.name = ObjectName::Of(object),
          .job = TextAt(metadata, "labels", kJobLabel),
          .owner_uid = OwnerUidOf(object),
          .settings = TextAt(metadata, "annotations", kSettingsAnnotation),
          .ip = TextAt(status, "podIP"),
          .node = TextAt(object, "spec", "nodeName"),
          .avoided_nodes = absl::StrSplit(TextAt(metadata, "annotations", kAvoidedNodesAnnotation),
                                          ',', absl::SkipEmpty()),
          .instance = {.role = Role::kWorker, .uid = TextAt(metadata, "uid")},
          .created = TimeAt(metadata, "creationTimestamp"),
          .grace_ends = ParseTimestamp(TextAt(metadata, "deletionTimestamp")),
          .is_taken_up = status.contains("startTime") || status.contains("containerStatuses")};
  for (const Role role : kRoles) {
    if (At(metadata, "labels", kRoleLabel) == NameOf(role)) pod.instance.role = role;
  }
  pod.instance.ready = At(FindIn(At(status, "conditions"), "type", "Ready"), "status") == "True";
  pod.has_running_containers =
      std::ranges::any_of(At(status, "containerStatuses"),
                          [](const Json& one) { return At(one, "state").contains("running"); });
  ReadState(object, pod);
  ReadDisruption(object, pod);
  return pod;
}

}  // namespace shoal::kubernetes

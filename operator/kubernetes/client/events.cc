#include "operator/kubernetes/client/events.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

namespace shoal::kubernetes {
namespace {

constexpr int kBurst = 25;
constexpr absl::Duration kThenOneEvery = absl::Minutes(5);

}  // namespace

void Events::Flush(Api& api, const ShoalJob& job, absl::Time now) {
  const auto& [space, name] = job.name();
  bool reachable = true;
  for (const Event& event : std::exchange(waiting_, {})) {
    Log(event.type == "Warning" ? Severity::kWarning : Severity::kInfo,
        absl::StrFormat("%s/%s: %s", space, name, event.message));
    if (!reachable || !IsWithinLimit(event.reason, now)) continue;
    const Json object = {{"metadata",
                          {{"namespace", space},
                           {"name", absl::StrFormat("%s.%x", name, absl::ToUnixNanos(Now()))}}},
                         {"involvedObject",
                          {{"apiVersion", "shoal.dev/v1"},
                           {"kind", "ShoalJob"},
                           {"namespace", space},
                           {"name", name},
                           {"uid", job.uid()}}},
                         {"type", event.type},
                         {"reason", event.reason},
                         {"message", Printable(event.message)},
                         {"source", {{"component", "shoal-operator"}}},
                         {"firstTimestamp", FormatTimestamp(now)},
                         {"lastTimestamp", FormatTimestamp(now)},
                         {"count", 1}};
    reachable = !absl::IsUnavailable(api.Create(kEvents, object).status());
  }
}

bool Events::IsWithinLimit(const std::string& reason, absl::Time now) {
  absl::Time& paid_off_at = paid_off_at_.try_emplace(reason, now).first->second;
  const absl::Time with_this = std::max(paid_off_at, now) + kThenOneEvery;
  if (with_this > now + kBurst * kThenOneEvery) return false;
  paid_off_at = with_this;
  return true;
}

}  // namespace shoal::kubernetes

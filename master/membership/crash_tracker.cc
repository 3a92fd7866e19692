#include "master/membership/crash_tracker.h"

#include <utility>

#include "absl/strings/str_format.h"
#include "lib/data/sources/dataset.h"
#include "lib/stream/source.h"

namespace shoal {
namespace {

constexpr int kCrashesUntilBlamed = 3;

// Says what an assignment reads.
std::string DescribeWork(const pb::Assignment& assignment) {
  if (assignment.has_declare()) return "nothing, and only makes the model";
  if (assignment.has_ingest()) return Describe(assignment.ingest().source());
  if (assignment.has_index()) return assignment.index().path();
  return DescribeLines(assignment.has_train() ? assignment.train().data()
                                              : assignment.evaluate().data());
}

}  // namespace

void CrashTracker::OnGone(const std::string& worker, std::span<const HeldTask> held) {
  std::vector<std::string>& work = last_work_[worker];
  work.clear();
  for (const HeldTask& one : held) work.push_back(DescribeWork(one.assignment));
}

std::optional<std::string> CrashTracker::OnCrash(const pb::Supervision::Crash& crash) {
  if (crash.number() <= crashes_seen_) return std::nullopt;
  crashes_seen_ = crash.number();
  for (const std::string& work : std::exchange(last_work_[crash.member()], {})) {
    if (++crashes_by_work_[work] < kCrashesUntilBlamed) continue;
    return absl::StrFormat("%d workers crashed on the same task, the last by %s. It reads %s",
                           kCrashesUntilBlamed, crash.cause(), work);
  }
  return std::nullopt;
}

}  // namespace shoal

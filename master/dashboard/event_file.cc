#include "master/dashboard/event_file.h"

#include <map>
#include <vector>

#include <nlohmann/json.hpp>
#include "lib/base/clock.h"
#include "lib/base/proto_json.h"
#include "lib/data/formats/tfrecord_checksum.h"
#include "master/dashboard/tf_event.pb.h"

namespace shoal {
namespace {

using Point = pb::History::Point;
using Steps = std::map<int64_t, pb::TfEvent>;

template <typename T>
std::string BytesOf(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string Record(const pb::TfEvent& event) {
  const std::string body = event.SerializeAsString();
  const std::string length = BytesOf<uint64_t>(body.size());
  return length + BytesOf(TfRecordChecksum(length)) + body + BytesOf(TfRecordChecksum(body));
}

double WallTime(absl::Time time) { return absl::ToDoubleSeconds(time - absl::UnixEpoch()); }

template <typename T>
void AddScalar(const std::string& tag, T value, pb::TfEvent& event) {
  pb::TfEvent::Scalar& scalar = *event.mutable_summary()->add_scalars();
  scalar.set_tag(tag);
  scalar.set_value(static_cast<float>(value));
}

void AddMetrics(const std::string& prefix, const pb::Metrics& metrics, pb::TfEvent& event) {
  const nlohmann::ordered_json by_name = ToJson(metrics);
  for (const auto& [name, value] : by_name.items())
    AddScalar(prefix + name, value.get<double>(), event);
}

// The history may stop short of the present.
Point PointOf(const pb::JobStatus& status, absl::Time now) {
  Point point;
  point.set_time(FormatFineTimestamp(now));
  point.set_model_version(status.model_version());
  point.set_records(status.records().trained());
  if (status.has_loss()) point.set_loss(status.loss());
  if (status.gradients().has_staleness()) point.set_staleness(status.gradients().staleness());
  if (status.has_stream()) point.set_lag_seconds(status.stream().lag_seconds());
  *point.mutable_metrics() = status.stream().metrics();
  return point;
}

void AddPoint(const Point& point, Steps& steps) {
  steps.erase(steps.upper_bound(point.model_version()), steps.end());
  if (steps.contains(point.model_version())) return;  // The job stood still.
  pb::TfEvent& event = steps[point.model_version()];
  event.set_wall_time(WallTime(ParseTimestamp(point.time()).value_or(absl::UnixEpoch())));
  if (point.has_loss()) AddScalar("train/loss", point.loss(), event);
  if (point.has_staleness()) AddScalar("train/staleness", point.staleness(), event);
  if (point.records() > 0) {
    AddScalar("train/records", point.records(), event);
    if (point.has_per_second()) AddScalar("train/recordsPerSecond", point.per_second(), event);
  }
  if (point.has_lag_seconds()) AddScalar("stream/lagSeconds", point.lag_seconds(), event);
  AddMetrics("window/", point.metrics(), event);
  if (point.has_workers()) AddScalar("replicas/workers", point.workers(), event);
  if (point.has_ps()) AddScalar("replicas/ps", point.ps(), event);
}

void AddEvaluation(const pb::Evaluation& evaluation, Steps& steps) {
  // It has no time of its own, and takes that of the first point that had got as far.
  const auto reached = steps.lower_bound(evaluation.model_version());
  if (reached == steps.end()) return;
  pb::TfEvent& event = steps[evaluation.model_version()];
  event.set_wall_time(reached->second.wall_time());
  std::map<std::string, pb::Metrics> by_prefix = {{"eval/", evaluation.metrics()}};
  for (const auto& [head, metrics] : evaluation.heads()) by_prefix["eval/" + head + "/"] = metrics;
  for (const auto& [prefix, metrics] : by_prefix) AddMetrics(prefix, metrics, event);
}

}  // namespace

std::string EventFile(const JobSummary& summary, int64_t from, int64_t to, absl::Time now) {
  Steps steps;
  for (const Point& point : summary.history.points()) AddPoint(point, steps);
  steps.erase(summary.status.model_version());  // The status knows better.
  AddPoint(PointOf(summary.status, now), steps);
  for (const pb::Evaluation& evaluation : summary.status.evaluations())
    AddEvaluation(evaluation, steps);

  pb::TfEvent opening;
  opening.set_wall_time(steps.begin()->second.wall_time());
  opening.set_file_version("brain.Event:2");
  std::string file = Record(opening);
  for (auto& [step, event] : steps) {
    event.set_step(step);
    if (from <= step && step < to && event.has_summary()) file += Record(event);
  }
  return file;
}

}  // namespace shoal

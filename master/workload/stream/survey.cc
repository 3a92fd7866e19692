#include "master/workload/stream/survey.h"

#include "absl/strings/str_replace.h"
#include "lib/base/status.h"
#include "lib/data/sources/indexer.h"
#include "lib/data/sources/task_plan.h"

namespace shoal {

// A source that has fewer at hand is given a moment to bring more.
absl::StatusOr<std::optional<pb::Statistics>> StreamSurvey::Advance(const pb::JobSpec& spec,
                                                                    const Intake& intake,
                                                                    absl::Time now) {
  constexpr int64_t kRecordsWanted = 100'000;
  constexpr int64_t kEnoughWithoutWaiting = 1'000;
  constexpr int64_t kMostRecords = 2'000'000;
  constexpr absl::Duration kMoment = absl::Seconds(5);
  while (!statistics_ && portions() < intake.CountReady()) {
    const Intake::Item& item = intake.items()[portions()];
    pb::FileIndex& index = *index_.add_files() = item.ingested.value().index();
    SHOAL_RETURN_IF_ERROR(ChargeBadRecords(spec.data(), index, allowance_));
    index.set_bad_records(0);
    index.mutable_file()->set_path(Describe(item.plan.source));
    index.mutable_mark_offsets()->Resize(
        static_cast<int>(DivideUp(index.records(), kRecordsPerMark)), 0);
    if ((records_ += index.records()) > 0) first_seen_ = std::min(first_seen_, now);
    if (records_ >= kRecordsWanted) Try(spec);
  }
  const Polled& source = intake.source();
  const bool has_all = portions() == intake.items().size() && source.waiting == 0;
  const bool is_exhausted = has_all && source.is_exhausted;
  if (is_exhausted ||
      (has_all && (records_ >= kEnoughWithoutWaiting || now >= first_seen_ + kMoment)))
    Try(spec);
  if (statistics_ || (!is_exhausted && records_ < kMostRecords)) return statistics_;
  if (records_ > 0) return Invalid("%s", lack_);
  return Invalid("spec.data.stream: there are no records to begin with%s%s",
                 source.obstacle.empty() ? "" : ", since ", source.obstacle);
}

void StreamSurvey::Try(const pb::JobSpec& spec) {
  if (statistics_ || std::exchange(tried_records_, records_) == records_) return;
  const auto plan = TaskPlan::Create(spec, index_);
  if (plan.ok()) statistics_ = (*plan)->Statistics();
  lack_ = absl::StrReplaceAll(plan.status().message(), {{"spec.data.train", "spec.data.stream"}});
}

absl::Status ChargeBadRecords(const pb::DataSpec& data, const pb::FileIndex& portion,
                              pb::StreamState& stream) {
  const auto allowed = static_cast<double>(data.max_bad_records());
  const double owed = stream.bad_records() + static_cast<double>(portion.bad_records()) -
                      allowed * static_cast<double>(portion.records()) / 1e6;
  if (portion.bad_records() == 0 || owed <= allowed) {
    stream.set_bad_records(std::clamp(owed, 0.0, allowed));
    return absl::OkStatus();
  }
  if (allowed == 0)
    return Invalid("%s. To skip some bad records, set spec.data.maxBadRecords",
                   portion.first_flaws(0));
  return Invalid(
      "%s. With it there are more bad records than spec.data.maxBadRecords, which is %d in a "
      "million",
      portion.last_flaw(), data.max_bad_records());
}

}  // namespace shoal

#include "master/workload/stream/publisher.h"

#include "lib/base/repeated.h"
#include "lib/checkpoint/rollback.h"
#include "lib/model/settings.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

bool HasGate(const pb::JobSpec& spec) {
  return !spec.publish().has_gate() || spec.publish().gate();
}

double WindowOf(const pb::StreamSpec& stream) {
  return static_cast<double>(stream.has_window_records() ? stream.window_records() : 100'000);
}

}  // namespace

Publisher::Publisher(JobState& job)
    : job_(job),
      scores_(ObjectiveOf(job.spec(), job.committed.blueprint().statistics())),
      gate_(scores_, job.committed.stream().gate(), View(job.committed.checkpoint().score_sums())),
      window_(WindowOf(job.spec().data().stream()), View(job.committed.checkpoint().score_sums())),
      was_held_back_(job.committed.stream().shown().has_held_back()) {
  // A model that has been trained before must not be spoilt by the stream's very first records.
  const bool is_warm_start =
      job.spec().training().has_warm_start() &&
      RunningScores::RecordsIn(View(job.committed.checkpoint().score_sums())) == 0 &&
      job.committed.stream().gate().heads().empty();
  if (!is_warm_start || IsRetrieval(job.spec())) return;
  for (size_t i = 0; const HeadView& head : scores_.heads()) {
    const double share = MeanOfLabel(job.committed.blueprint().statistics(), head.first_label);
    if (head.objective.task == Objective::Task::kBinary && head.given < 0 && share > 0 && share < 1)
      gate_.Expect(i, share);
    ++i;
  }
}

void Publisher::OnProgress() {
  const Member& ps = job_.members.ps().at(job_.placement.value().OwnerOf(0));
  const std::span<const double> sums = View(ps.report.ps().score_sums());
  if (RunningScores::RecordsIn(sums) != records_) Observe(sums);
}

void Publisher::Observe(std::span<const double> sums) {
  if (sums.size() != scores_.size()) return;
  records_ = RunningScores::RecordsIn(sums);
  gate_.Observe(sums);
  window_.Observe(sums);
}

// The snapshots may be ahead of the reports, and nothing is published that has not been judged.
void Publisher::OnSaveCollected(pb::CommitRecord& next) {
  const std::span<const double> sums = View(next.checkpoint().score_sums());
  if (RunningScores::RecordsIn(sums) > records_) Observe(sums);
  pb::StreamState& stream = *next.mutable_stream();
  Describe(*stream.mutable_shown());
  if (!HasGate(job_.spec())) {
    stream.clear_gate();
    return Publish(next);
  }
  *stream.mutable_gate() = gate_.state();
  const std::string objection = gate_.Objection();
  objection.empty() ? Publish(next) : stream.mutable_shown()->set_held_back(objection);
}

void Publisher::OnSaveCommitted(absl::Time now) {
  const pb::StreamStatus& shown = job_.committed.stream().shown();
  if (std::exchange(was_held_back_, shown.has_held_back()) == shown.has_held_back()) return;
  job_.events.Add(now, pb::Event::Published, "%s",
                  shown.has_held_back() ? WhyHeldBack(shown)
                                        : absl::StrFormat("checkpoint %d is published, and nothing "
                                                          "is held back any more",
                                                          shown.published().number()));
}

// Until this master has seen some records, the metrics are those that were stored.
void Publisher::Describe(pb::StreamStatus& status) const {
  const std::vector<double> sums = window_.Sums();
  if (RunningScores::RecordsIn(sums) > 0) scores_.Describe(sums, status);
}

std::string WhyHeldBack(const pb::StreamStatus& shown) {
  return absl::StrFormat(
      "the model is held back, since %s; %s. If the data was bad, run shoal rollback with --skip; "
      "if the change is real, with --to latest",
      shown.held_back(),
      shown.has_published()
          ? absl::StrFormat("servers keep checkpoint %d", shown.published().number())
          : "none has been published");
}

}  // namespace shoal

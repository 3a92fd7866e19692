#include "master/workload/stream/stream.h"

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/milestones.h"
#include "lib/checkpoint/source_position.h"
#include "lib/data/sources/batch_stream.h"
#include "lib/spec/job_status.h"
#include "lib/spec/stream_rules.h"
#include "lib/stream/portion.h"

namespace shoal {
namespace {

// Portions gather meanwhile, and a checkpoint gets its turn.
constexpr absl::Duration kBetweenCommits = absl::Milliseconds(50);

// Moves the position past an item, and cuts those of its records that are new into splits.
absl::Status TakeIn(const pb::JobSpec& spec, const Intake::Item& item, pb::StreamState& stream) {
  const PlannedPortion& plan = item.plan;
  const pb::Ingested& ingested = item.ingested.value();
  if (!ingested.damage().empty()) return Invalid("%s", ingested.damage());
  const int64_t records = ingested.index().records();
  const int64_t old = plan.files.empty() ? 0 : plan.files[0].records() - item.records_before;
  if (old < records) {
    pb::FileIndex of_new = ingested.index();
    of_new.set_records(records - std::max<int64_t>(0, old));
    SHOAL_RETURN_IF_ERROR(ChargeBadRecords(spec.data(), of_new, stream));
    pb::Portion& portion = AppendPortion(spec, ingested, std::max<int64_t>(0, old), stream);
    portion.set_origin(Describe(plan.source));
    portion.set_arrived_millis(ingested.arrived_millis() > 0 ? ingested.arrived_millis()
                                                             : absl::ToUnixMillis(plan.arrived));
    *portion.mutable_ranges() = plan.source.ranges();
    for (const pb::TakenFile& file : plan.files) {
      (*portion.add_files() = file).set_is_whole(false);
      portion.mutable_files()->rbegin()->set_records(std::max(file.records(), item.records_before));
    }
    for (const pb::DataFile& file : plan.source.files()) portion.add_paths(file.path());
    if (!plan.files.empty())
      stream.set_records_per_byte(static_cast<double>(records) / static_cast<double>(plan.size));
  }
  for (const pb::OffsetRange& range : plan.source.ranges())
    MoveOffset(range, range.end(), *stream.mutable_position());
  for (int i = 0; i < plan.source.files_size(); ++i) {
    const pb::DataFile& part = plan.source.files(i);
    pb::TakenFile& file = *stream.mutable_position()->add_files() = plan.files[i];
    file.set_records(std::max(file.records(), item.records_before + ingested.file_records(i)));
    file.set_is_whole(!part.has_part() || part.part().end() == part.size());
  }
  return absl::OkStatus();
}

}  // namespace

// Workers ingest and train side by side, so each holds tasks of two schedulers.
class Stream::Tasks final : public Stage, private Scheduler {
 public:
  explicit Tasks(Stream& owner) : owner_(owner) {}

  Scheduler& scheduler() override { return *this; }
  bool trains() const override { return owner_.training_ != nullptr; }
  int64_t concurrent_tasks() const override {
    return trains() ? owner_.training_->concurrent_tasks() : 1;
  }

  void OnReport(const Member& worker, absl::Time now) override {
    owner_.intake_.OnReport(worker, now);
    if (trains()) owner_.training_->OnReport(worker, now);
  }

  void OnProgress(const Ledger& ledger, int64_t committed_version) override {
    owner_.training_->OnProgress(ledger, committed_version);
    owner_.publisher_.value().OnProgress();
  }

 private:
  Scheduler& ingesting() const { return owner_.intake_.scheduler(); }
  Scheduler& training() const { return trains() ? owner_.training_->scheduler() : nothing_; }

  // Those that have no split to train get the first portions.
  void Schedule(std::span<const AvailableWorker> workers, absl::Time now) override {
    training().Schedule(workers, now);
    std::vector<AvailableWorker> idlest_first(workers.begin(), workers.end());
    std::ranges::stable_sort(idlest_first, {}, [&](const AvailableWorker& worker) {
      return std::ssize(training().HeldBy(worker.id)) - worker.threads;
    });
    ingesting().Schedule(idlest_first, now);
  }

  int Release(MemberId worker) override {
    both_.erase(worker);
    return training().Release(worker) + ingesting().Release(worker);
  }

  int running() const override { return training().running() + ingesting().running(); }

  std::span<const HeldTask> HeldBy(MemberId worker) const override {
    const std::span<const HeldTask> first = training().HeldBy(worker);
    const std::span<const HeldTask> second = ingesting().HeldBy(worker);
    if (first.empty() || second.empty()) return first.empty() ? second : first;
    std::vector<HeldTask>& both = both_[worker];
    const auto id = [](const HeldTask& one) { return one.assignment.id(); };
    if (both.size() != first.size() + second.size() ||
        !std::ranges::equal(std::span(both).first(first.size()), first, {}, id, id) ||
        !std::ranges::equal(std::span(both).last(second.size()), second, {}, id, id)) {
      both.assign(first.begin(), first.end());
      both.insert(both.end(), second.begin(), second.end());
    }
    return both;
  }

  Stream& owner_;
  mutable TaskQueue nothing_{0, nullptr};
  mutable std::map<MemberId, std::vector<HeldTask>> both_;
};

Stream::Stream(JobState& job, Committer& committer, StartingState start)
    : job_(job),
      committer_(committer),
      intake_(job),
      blueprint_(job, committer, std::move(start.warm_start)),
      tasks_(std::make_unique<Tasks>(*this)) {}

Stream::~Stream() = default;

std::optional<Placement::Policy> Stream::Advance(absl::Time now) {
  now_ = now;
  if (IsFinished(job_.committed)) {
    const pb::StreamStatus& shown = stream().shown();
    shown.has_held_back() ? job_.Fail(kHeldBack, WhyHeldBack(shown), now)
                          : job_.End({pb::JobStatus::Succeeded}, now);
    return std::nullopt;
  }
  if (!job_.committed.has_blueprint() || job_.committed.rereads_source()) return std::nullopt;
  if (!training_) {
    // A nightly run that finds nothing new need not load its model.
    if (EndsWhenCaughtUp(job_.spec()) && stream().portions().empty()) return std::nullopt;
    training_ = StreamTraining::For(job_);
    publisher_.emplace(job_);
  }
  training_->Follow();
  return Placement::Policy{.is_sync = IsSync(job_.spec()),
                           .highest_version = stream().next_version()};
}

Stage* Stream::stage() const {
  return blueprint_.stage() != nullptr ? blueprint_.stage() : tasks_.get();
}

void Stream::Persist(absl::Time now) {
  if (rollback_) return CommitRollback();
  if (job_.stopping_since) return;
  if (job_.committed.rereads_source()) return blueprint_.RereadSource(now);
  if (stream().portions().empty() && !job_.save && !intake_.has_move() &&
      (failure_ || (job_.committed.has_blueprint() && intake_.is_over())))
    return Conclude(now);
  if (!job_.committed.has_blueprint() && !intake_.has_move()) return Prepare(now);
  if (now < next_commit_) return;
  if (intake_.has_move() || (!failure_ && intake_.CountReady() > 0)) return CommitPortions();
  if (intake_.IsOutdated()) intake_.Restart();
}

// The survey's records are read again afterwards, since only the statistics say which are bad.
void Stream::Prepare(absl::Time now) {
  const auto statistics = survey_.Advance(job_.spec(), intake_, now);
  if (!statistics.ok()) return job_.Fail("BadData", MessageOf(statistics.status()), now);
  if (!*statistics && intake_.IsOutdated()) {
    intake_.Restart();
    survey_ = {};
  }
  if (!*statistics || blueprint_.Make([&] { return **statistics; }, {}, now) == nullptr) return;
  Commit& commit = committer_.Begin([this](absl::Time then) {
    job_.events.Add(then, pb::Event::Indexed,
                    "took the statistics from the stream's first records");
    blueprint_.OnCommitted(then);
    intake_.Restart();
    survey_ = {};
  });
  commit.record.mutable_stream();
  blueprint_.AddTo(commit);
}

void Stream::CommitPortions() {
  pb::StreamState next = stream();
  const bool has_move = intake_.has_move();
  if (has_move) intake_.AddMoveTo(next);
  next.set_portions_from(intake_.OldestSerial());
  const size_t ready = job_.committed.has_blueprint() ? intake_.CountReady() : 0;
  size_t count = 0;
  while (count < ready && !failure_) {
    const absl::Status taken = TakeIn(job_.spec(), intake_.items()[count], next);
    taken.ok() ? void(++count) : FailLater(taken);
  }
  if (count == 0 && !has_move) return;
  Commit& commit = committer_.Begin([this, count, has_move](absl::Time now) {
    for (size_t i = 0; i < count; ++i) WarnOf(intake_.items()[i].ingested.value(), now);
    intake_.OnCommitted(count, has_move);
    next_commit_ = now + kBetweenCommits;
  });
  *commit.record.mutable_stream() = std::move(next);
  commit.checks_files = false;  // The next checkpoint's commit will.
}

// After a first few, at most one a second is told.
void Stream::WarnOf(const pb::Ingested& ingested, absl::Time now) {
  const auto warn = [&](const std::string& warning) {
    if (warned_until_ >= now) return;
    warned_until_ = std::max(warned_until_, now - absl::Seconds(20)) + absl::Seconds(1);
    job_.events.Add(now, pb::Event::Warning, "%s", warning);
  };
  for (const pb::AbsentColumn& column : ingested.index().absent_columns()) {
    if (absent_columns_.insert(column.name()).second)
      warn(DescribeAbsence("the stream's newest records", column));
  }
  for (const std::string& flaw : ingested.index().first_flaws()) warn("skipping " + flaw);
  std::ranges::for_each(ingested.index().warnings(), warn);
}

void Stream::Conclude(absl::Time now) {
  if (failure_) return job_.End(*failure_, now);
  Commit& commit = committer_.Begin([](absl::Time /*then*/) {});
  commit.record.mutable_stream()->set_is_caught_up(true);
  commit.record.mutable_stream()->set_portions_from(intake_.OldestSerial());
}

void Stream::FailLater(const absl::Status& error) {
  const bool is_refused =
      absl::IsPermissionDenied(error) && job_.spec().data().stream().has_kafka();
  const std::string reason = AreRecordsLost(error) ? kRecordsLost
                             : is_refused          ? "LoginRefused"
                                                   : ReasonFor(error);
  if (!failure_) failure_ = {pb::JobStatus::Failed, reason, Printable(MessageOf(error))};
}

// Enough is read ahead to keep every thread busy, and little enough to keep the output small.
int Stream::CountRoom() const {
  constexpr int64_t kRecordsForThread = 65536;
  if (failure_) return 0;
  int threads = 0;
  for (const auto& [id, worker] : job_.members.workers())
    threads += worker.report.worker().threads();
  const int in_hand = static_cast<int>(intake_.items().size() - survey_.portions());
  const int64_t most = std::max(kRecordsForThread * (threads + 1), job_.stats.RecentRate());
  return UntrainedRecords() < most ? 2 * threads - in_hand : 0;
}

std::optional<Poll> Stream::TakePoll(absl::Time now) {
  if (job_.stopping_since || job_.committed.rereads_source()) return std::nullopt;
  return intake_.TakePoll(CountRoom(), now);
}

void Stream::OnPolled(absl::StatusOr<Polled>&& polled, absl::Time now) {
  if (const absl::Status taken = intake_.OnPolled(std::move(polled), now); !taken.ok())
    FailLater(taken);
}

Workload::SaveNeeds Stream::save_needs() const {
  const bool takes_no_more = failure_ || (intake_.source().is_exhausted && intake_.items().empty());
  return {.is_urgent = takes_no_more && !stream().portions().empty() &&
                       job_.progress.is_confirmed &&
                       job_.progress.version >= stream().next_version(),
          .every = PublishIntervalOf(job_.spec()),
          .merges = true};
}

void Stream::OnSaveCollected(pb::CommitRecord& next) {
  auto& portions = *next.mutable_stream()->mutable_portions();
  const int64_t saved_below = next.checkpoint().ledger().finished_below();
  const auto unsaved = std::ranges::upper_bound(portions, saved_below, {}, EndSplitOf);
  for (const pb::Portion& portion : std::ranges::subrange(portions.begin(), unsaved)) {
    if (portion.has_ids()) *next.add_id_files() = portion.ids();
  }
  portions.erase(portions.begin(), unsaved);
  next.mutable_stream()->set_portions_from(intake_.OldestSerial());
  publisher_.value().OnSaveCollected(next);
}

void Stream::OnPartitionsRecovered(bool /*rolled_back*/) {
  training_ = StreamTraining::For(job_);
  training_->Follow();
}

void Stream::OnFallBack() {
  OnPartitionsRecovered(/*rolled_back=*/true);
  publisher_.emplace(job_);
}

void Stream::RollBack(const pb::Rollback& request, const OnRolledBack& done) {
  if (rollback_) return done(absl::FailedPreconditionError("another rollback is under way"));
  rollback_ = {request, done};
}

void Stream::CommitRollback() {
  job_.save.reset();
  const auto finish = [this](const absl::Status& outcome) {
    std::exchange(rollback_, std::nullopt).value().second(outcome);
  };
  Commit& commit = committer_.Begin(
      [this, finish](absl::Time now) {
        const pb::Checkpoint& checkpoint = job_.committed.checkpoint();
        job_.events.Add(now, pb::Event::Published,
                        "rolled back to version %d, which is published as checkpoint %d",
                        checkpoint.version(), checkpoint.number());
        job_.progress = Progress::Of(checkpoint);
        intake_.Restart();
        failure_.reset();
        if (job_.placement) {
          job_.placement->DiscardAll();
          OnFallBack();
        }
        finish(absl::OkStatus());
      },
      // A write that seemed to fail may have happened, so only a refusal is the last word.
      [this, finish](const absl::Status& error, absl::Time now) {
        if (absl::IsInvalidArgument(error)) return finish(error);
        committer_.OnStorageFailure(error, /*blocks_the_job=*/true, now);
      });
  commit.rollback = rollback_.value().first;
  commit.serial = job_.serials.Next();
}

int64_t Stream::UntrainedRecords() const {
  const Ledger& ledger = job_.progress.ledger;
  return std::max<int64_t>(0, stream().records() - ledger.trained() - ledger.skipped());
}

Stream::Lag Stream::MeasureLag() const {
  int64_t waiting = intake_.source().waiting;
  absl::Time oldest = intake_.source().waiting_since;
  for (const Intake::Item& item : intake_.items()) {
    waiting += item.plan.size;
    oldest = std::min(oldest, item.plan.arrived);
  }
  for (const pb::Portion& portion : stream().portions()) {
    if (EndSplitOf(portion) > job_.progress.ledger.finished_below())
      oldest = std::min(oldest, absl::FromUnixMillis(portion.arrived_millis()));
  }
  constexpr double kFirstGuess = 0.01;
  const double records_each = job_.spec().data().stream().has_kafka() ? 1
                              : stream().records_per_byte() > 0       ? stream().records_per_byte()
                                                                      : kFirstGuess;
  const int64_t records =
      UntrainedRecords() +
      static_cast<int64_t>(std::ceil(records_each * static_cast<double>(waiting)));
  return {records,
          records > 0 ? std::max(now_ - oldest, absl::ZeroDuration()) : absl::ZeroDuration()};
}

// Old records may be few, as when a topic's timestamps are those of the events.
std::optional<bool> Stream::IsBehind() const {
  const Lag lag = MeasureLag();
  return lag.time > LeaseOf(job_.spec()) / 2 && lag.records > job_.stats.RecentRate();
}

const char* Stream::Activity() const {
  const bool has_work = intake_.items().size() > survey_.portions() || UntrainedRecords() > 0;
  if (job_.committed.rereads_source()) return "restoring";
  if (!has_work && blueprint_.stage() == nullptr) return kWaiting;
  if (!job_.committed.has_blueprint()) return "indexing";
  return job_.autoscaler.holds_training() ? "resizing" : "training";
}

void Stream::DescribeProgress(pb::JobStatus& status) const {
  const Ledger& ledger = job_.progress.ledger;
  const Lag lag = MeasureLag();
  status.set_model_version(job_.progress.version);
  pb::JobStatus::Records& records = *status.mutable_records();
  records.set_total(ledger.trained() + ledger.skipped() + lag.records);
  records.set_trained(ledger.trained());
  records.set_skipped(ledger.skipped());
  records.set_per_second(job_.ended() ? job_.stats.OverallRate() : job_.stats.RecentRate());
  status.mutable_gradients()->set_accepted(ledger.batches());
  status.mutable_tasks()->set_total(stream().next_split());
  status.mutable_tasks()->set_done(ledger.finished_splits());
  pb::StreamStatus& shown = *status.mutable_stream() = stream().shown();
  shown.set_lag_records(lag.records);
  shown.set_lag_seconds(static_cast<double>(absl::ToInt64Milliseconds(lag.time)) / 1000);
  if (publisher_) publisher_->Describe(shown);
}

std::string Stream::Notice() const {
  if (stream().shown().has_held_back()) return WhyHeldBack(stream().shown());
  if (!intake_.source().obstacle.empty()) return Printable(intake_.source().obstacle);
  return survey_.lack().empty() ? "" : "waiting for more records: " + Printable(survey_.lack());
}

}  // namespace shoal

#include "master/workload/stream/intake.h"

#include "lib/base/status.h"
#include "lib/checkpoint/source_position.h"
#include "lib/data/features/transformer.h"
#include "lib/data/sources/file_parts.h"

namespace shoal {

Intake::Intake(JobState& job) : job_(job) { Restart(); }

void Intake::Restart() {
  queue_.emplace(0, [this](int64_t task) { return Assign(task); });
  queue_->NeverDuplicate();
  items_.clear();
  first_task_ = 0;
  placed_ = 0;
  ++round_;
  if (std::exchange(moved_, std::nullopt)) poll_.reset();
  source_.is_exhausted = false;
  next_poll_ = absl::InfinitePast();
}

std::optional<Poll> Intake::TakePoll(int wanted, absl::Time now) {
  if (poll_ || (now < next_poll_ && (wanted <= 0 || !has_more_))) return std::nullopt;
  const pb::StreamState& stream = job_.committed.stream();
  poll_ = {stream.position(), round_, std::max(0, wanted), {}, job_.serials.Next()};
  for (const pb::Portion& portion : stream.portions())
    poll_->unsaved.insert(poll_->unsaved.end(), portion.ranges().begin(), portion.ranges().end());
  is_all_saved_in_poll_ = items_.empty() && stream.portions().empty();
  return poll_;
}

absl::Status Intake::OnPolled(absl::StatusOr<Polled> polled, absl::Time now) {
  const bool is_current = poll_.value().round == round_;
  const int wanted = poll_->most_portions;
  const Serial serial = poll_->serial;
  if (is_current && polled.ok()) moved_ = std::move(polled->position);
  if (!moved_) poll_.reset();
  if (!is_current) return absl::OkStatus();

  has_told_all_ = is_all_saved_in_poll_;
  has_more_ = polled.ok() && polled->waiting > 0 && std::ssize(polled->portions) == wanted;
  next_poll_ = moved_ ? now : now + (polled.ok() ? PollIntervalOf(job_.spec()) : absl::Seconds(1));
  if (!polled.ok()) {
    if (!absl::IsUnavailable(polled.status())) return polled.status();
    source_.obstacle = "waiting for the stream's source: " + MessageOf(polled.status());
    if (!std::exchange(is_in_outage_, true))
      job_.events.Add(now, pb::Event::Warning, "%s", source_.obstacle);
    return absl::OkStatus();
  }
  if (std::exchange(is_in_outage_, false))
    job_.events.Add(now, pb::Event::Warning, "the stream's source answers again");
  for (const std::string& warning : polled->warnings)
    job_.events.Add(now, pb::Event::Warning, "%s", warning);
  for (PlannedPortion& plan : std::exchange(polled->portions, {})) {
    items_.push_back({std::move(plan), serial});
    has_told_all_ = false;
  }
  queue_->Cover(first_task_, first_task_ + std::ssize(items_));
  source_ = *std::move(polled);
  return absl::OkStatus();
}

pb::Assignment Intake::Assign(int64_t task) {
  pb::Assignment assignment;
  assignment.set_id(job_.serials.Next());
  pb::Assignment::Ingest& ingest = *assignment.mutable_ingest();
  *ingest.mutable_source() = items_[task - first_task_].plan.source;
  ingest.set_surveys(!job_.committed.has_blueprint());
  const pb::Statistics& statistics = job_.committed.blueprint().statistics();
  for (int label = 0; label < std::max(1, job_.spec().model().heads_size()); ++label)
    *ingest.add_classes() = ClassesOf(statistics, label);
  if (IsRetrieval(job_.spec())) *ingest.mutable_statistics() = statistics;
  return assignment;
}

void Intake::OnReport(const Member& worker, absl::Time now) {
  for (const pb::TaskResult& result : worker.report.worker().results()) {
    const std::optional<int64_t> task = queue_->Finish(worker.id(), result.assignment(), now, now);
    if (!task) continue;
    queue_->MarkDone(*task);
    items_[*task - first_task_].ingested = result.ingested();
  }
  Place();
}

// See lib/data/sources/file_parts.h.
void Intake::Place() {
  for (; placed_ < items_.size() && items_[placed_].ingested; ++placed_) {
    Item& item = items_[placed_];
    if (item.ingested.value().has_changed()) break;
    pb::FileIndex index = item.ingested.value().index();
    if (IsFirstPart(index.file())) records_placed_ = 0;
    const GuessVerdict verdict = CheckGuess(last_placed_, index);
    // A file that has grown is not charged again for its old bad records, nor do its old records
    // describe candidates anew.
    const int64_t old =
        item.plan.files.empty() ? 0 : item.plan.files[0].records() - records_placed_;
    const bool skips_old =
        (index.bad_records() > 0 || IsRetrieval(job_.spec())) && old > 0 && old < index.records();
    if (skips_old) item.plan.source.set_old_records(old);
    if (verdict.needs_indexing || skips_old) {
      if (verdict.needs_indexing)
        *item.plan.source.mutable_files(0)->mutable_part() = index.file().part();
      item.ingested.reset();
      queue_->Reopen(first_task_ + static_cast<int64_t>(placed_));
    }
    if (!verdict.is_placed) break;
    item.records_before = records_placed_;
    records_placed_ += index.records();
    last_placed_ = std::move(index);
  }
}

size_t Intake::CountReady() const {
  size_t count = 0;
  while (count < placed_ && items_[count].ingested && !items_[count].ingested->has_changed())
    ++count;
  return count;
}

bool Intake::IsOutdated() const {
  const size_t ready = CountReady();
  return ready < items_.size() && items_[ready].ingested && items_[ready].ingested->has_changed();
}

Serial Intake::OldestSerial() const {
  if (!items_.empty()) return items_.front().serial;
  return poll_ ? poll_->serial : job_.serials.Next();
}

// Portions may have been committed since the poll.
void Intake::AddMoveTo(pb::StreamState& stream) const {
  const pb::SourcePosition& polled = poll_.value().position;
  pb::SourcePosition position = moved_.value();
  const auto& files = stream.position().files();
  position.mutable_files()->Add(files.begin() + polled.files_size(), files.end());
  for (int i = 0; i < polled.offsets_size(); ++i) {
    const pb::OffsetRange& now = stream.position().offsets(i);
    if (now.end() != polled.offsets(i).end()) MoveOffset(now, now.end(), position);
  }
  *stream.mutable_position() = std::move(position);
}

void Intake::OnCommitted(size_t count, bool has_move) {
  items_.erase(items_.begin(), items_.begin() + static_cast<ptrdiff_t>(count));
  placed_ -= count;
  first_task_ += static_cast<int64_t>(count);
  queue_->Cover(first_task_, first_task_ + std::ssize(items_));
  if (!has_move) return;
  moved_.reset();
  poll_.reset();
}

}  // namespace shoal

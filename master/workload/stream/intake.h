#pragma once

#include <deque>
#include <optional>

#include "lib/stream/source.h"
#include "master/job_state.h"
#include "master/workload/task_queue.h"

namespace shoal {

// Gets a stream's records as far as being ready to commit: it polls the source, and has workers
// ingest the portions that it plans. They come out in the order of their plans. None of this is
// stored, and a new master simply begins again at the committed position. Pure.
class Intake {
 public:
  struct Item {
    PlannedPortion plan;
    Serial serial;  // No file that is written for it has an earlier one.
    std::optional<pb::Ingested> ingested;
    int64_t records_before = 0;  // For a part of a file: in the parts before it.
  };

  // `job` must outlive it. Until that has a blueprint, portions are only surveyed.
  explicit Intake(JobState& job);

  // Forgets all that is not committed. No commit of its items may be under way.
  void Restart();

  // `wanted` is how many more portions there is room for.
  std::optional<Poll> TakePoll(int wanted, absl::Time now);
  // Returns an error that fails the job.
  absl::Status OnPolled(absl::StatusOr<Polled> polled, absl::Time now);

  Scheduler& scheduler() { return *queue_; }
  void OnReport(const Member& worker, absl::Time now);

  const std::deque<Item>& items() const { return items_; }
  // How many of them, from the first, may be committed.
  size_t CountReady() const;
  // The one after those has a file that changed before it was read, so planning must begin again.
  bool IsOutdated() const;
  // Whether the source has moved the position, which is then to be committed.
  bool has_move() const { return moved_.has_value(); }
  void AddMoveTo(pb::StreamState& stream) const;
  // Of any file that is in the making, or made and not committed.
  Serial OldestSerial() const;
  // The commit has any move, and the first `count` items.
  void OnCommitted(size_t count, bool has_move);

  // What the source last said, without its portions.
  const Polled& source() const { return source_; }
  // The source will give no more, and has been told that all it gave is saved.
  bool is_over() const { return source_.is_exhausted && items_.empty() && has_told_all_; }

 private:
  pb::Assignment Assign(int64_t task);
  void Place();

  JobState& job_;
  std::optional<TaskQueue> queue_;
  std::deque<Item> items_;
  int64_t first_task_ = 0;  // That of the first item.
  size_t placed_ = 0;       // For so many items, it is known where they end.
  pb::FileIndex last_placed_;
  int64_t records_placed_ = 0;  // In the file of that one.

  uint64_t round_ = 0;
  std::optional<Poll> poll_;  // Until it is answered, and any move is committed.
  bool is_all_saved_in_poll_ = false;
  bool has_told_all_ = false;
  std::optional<pb::SourcePosition> moved_;
  Polled source_;
  absl::Time next_poll_ = absl::InfinitePast();
  bool has_more_ = false;  // The source gave all that it was asked for.
  bool is_in_outage_ = false;
};

}  // namespace shoal

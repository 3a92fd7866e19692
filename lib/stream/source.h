#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "lib/base/ids.h"
#include "lib/checkpoint/output.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// Records that a worker is to ingest.
struct PlannedPortion {
  pb::PortionSource source;
  // By file of the source: what it is now, with the records that it had given before this plan.
  std::vector<pb::TakenFile> files;
  int64_t size = 0;  // In bytes of files, or in offsets.
  absl::Time arrived;
};

// What a master asks of its stream's source.
struct Poll {
  pb::SourcePosition position;  // The committed one.
  // When this changes, all earlier plans are void, and planning begins again at `position`.
  uint64_t round = 0;
  int most_portions = 0;
  // For lag monitors: ranges that are taken, but that the checkpoint may lack.
  std::vector<pb::OffsetRange> unsaved;
  Serial serial = 0;  // For any file that the source writes.
  bool tells_monitors = true;
};

struct Polled {
  // They follow the earlier plans of the round.
  std::vector<PlannedPortion> portions;
  // If the position changes without a portion. It is committed before the next poll, together with
  // whatever portions have added to the position since this one.
  std::optional<pb::SourcePosition> position;
  // What has arrived and is not planned yet: its size as above, and the time of the oldest.
  int64_t waiting = 0;
  absl::Time waiting_since = absl::InfiniteFuture();
  // With until: caughtUp, all that was there at the first poll is planned.
  bool is_exhausted = false;
  std::string obstacle;  // Something that may pass, such as a folder that is not there yet.
  std::vector<std::string> warnings;
};

// Finds out what has arrived, and cuts it into portions. Given the same data and position it cuts
// the same ones, which is what makes a sync job's bits repeatable. It may be slow, so a master
// calls it from a thread of its own. Not thread-safe.
class Source {
 public:
  // The source of a job with spec.data.stream.
  static std::unique_ptr<Source> For(const pb::Job& job, const Output& output);

  virtual ~Source() = default;

  // UNAVAILABLE is an outage, to be waited out. Any other error fails the job.
  virtual absl::StatusOr<Polled> Next(const Poll& poll, absl::Time now) = 0;
};

// How often a source that has nothing waiting is polled.
absl::Duration PollIntervalOf(const pb::JobSpec& spec);

// Such as "clicks/a.csv and 2 more files".
std::string Describe(const pb::PortionSource& source);
std::string Describe(const pb::OffsetRange& range);

// An error that says that a source no longer has records which the job has yet to take.
inline constexpr const char* kRecordsLost = "RecordsLost";
absl::Status RecordsLost(const std::string& which);
bool AreRecordsLost(const absl::Status& error);

}  // namespace shoal

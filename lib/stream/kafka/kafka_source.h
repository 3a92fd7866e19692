#pragma once

#include <map>

#include <deque>
#include "lib/stream/kafka/client.h"
#include "lib/stream/source.h"

namespace shoal {

// The partitions of some Kafka topics. A portion has offsets of several, so that any number of
// workers can share any number of partitions.
class KafkaSource final : public Source {
 public:
  explicit KafkaSource(const pb::Job& job);

  absl::StatusOr<Polled> Next(const Poll& poll, absl::Time now) override;

 private:
  using PartitionId = std::pair<std::string, int>;

  absl::StatusOr<Polled> TryToPoll(const Poll& poll, absl::Time now);
  absl::Status FindPartitions(const pb::SourcePosition& committed, absl::Time now, Polled& polled);
  // Gives the position any partitions that it lacks, and carries out a skip.
  absl::Status MovePosition(const pb::SourcePosition& committed, Polled& polled);
  absl::StatusOr<std::vector<int64_t>> OffsetsAt(const std::string& start);
  absl::Status FindEnds(absl::Time now);
  absl::Status HasShrunk(const std::string& how, absl::Time now);
  // When the oldest of the offsets that wait was first seen.
  absl::Time WaitingSince(absl::Time now);
  std::optional<PlannedPortion> PlanPortion(absl::Time now);
  void TellLagMonitors(const Poll& poll, absl::Time now, Polled& polled);
  void AwaitTelling(absl::Duration patience, Polled& polled);
  void OnTold(const absl::Status& outcome, Polled& polled);

  const pb::KafkaSpec spec_;
  const std::string group_;
  const bool ends_when_caught_up_;
  std::unique_ptr<KafkaClient> client_;
  bool has_been_answered_ = false;

  std::optional<uint64_t> round_;
  // Of each partition, in order: from the first offset that is not planned to its end.
  std::vector<pb::OffsetRange> partitions_;
  absl::Time next_search_ = absl::InfinitePast();  // For new partitions.
  bool knows_ends_ = false;
  // How many of the offsets that wait were first seen when, oldest first.
  std::deque<std::pair<absl::Time, int64_t>> sightings_;
  absl::Time has_shrunk_since_ = absl::InfiniteFuture();
  std::map<PartitionId, int64_t> told_;  // To the consumer group.
  bool is_telling_ = false;
  absl::Time next_telling_ = absl::InfinitePast();
  bool has_warned_of_group_ = false;
};

}  // namespace shoal

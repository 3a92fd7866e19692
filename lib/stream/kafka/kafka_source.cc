#include "lib/stream/kafka/kafka_source.h"

#include <numeric>

#include "absl/strings/str_format.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/stream_rules.h"

namespace shoal {
namespace {

constexpr int64_t kOffsetsInPortion = 32768;
// A broker sends whole batches, so reading a little of each of many partitions wastes much.
constexpr size_t kPartitionsInFullPortion = 4;

int64_t LengthOf(const pb::OffsetRange& range) {
  return std::max<int64_t>(0, range.end() - range.begin());
}

int64_t LengthOfAll(const std::vector<pb::OffsetRange>& ranges) {
  return std::transform_reduce(ranges.begin(), ranges.end(), int64_t{0}, std::plus(), LengthOf);
}

std::map<std::pair<std::string, int>, int64_t> OffsetsIn(const pb::SourcePosition& position) {
  std::map<std::pair<std::string, int>, int64_t> offsets;
  for (const pb::OffsetRange& one : position.offsets())
    offsets[{one.topic(), one.partition()}] = one.end();
  return offsets;
}

}  // namespace

KafkaSource::KafkaSource(const pb::Job& job)
    : spec_(job.spec().data().stream().kafka()),
      group_(spec_.has_group() ? spec_.group() : "shoal-" + job.metadata().name()),
      ends_when_caught_up_(EndsWhenCaughtUp(job.spec())) {}

// A login that has worked may be refused for a while, as when a password is being changed.
absl::StatusOr<Polled> KafkaSource::Next(const Poll& poll, absl::Time now) {
  absl::StatusOr<Polled> polled = TryToPoll(poll, now);
  has_been_answered_ = has_been_answered_ || polled.ok();
  if (has_been_answered_ && absl::IsPermissionDenied(polled.status()))
    return absl::UnavailableError(polled.status().message());
  return polled;
}

absl::StatusOr<Polled> KafkaSource::TryToPoll(const Poll& poll, absl::Time now) {
  if (!client_) {
    SHOAL_ASSIGN_OR_RETURN(client_, KafkaClient::Create(spec_, group_));
  }
  Polled polled;
  if (round_ != poll.round) {
    partitions_.clear();
    next_search_ = absl::InfinitePast();
    knows_ends_ = false;
    has_shrunk_since_ = absl::InfiniteFuture();
    round_ = poll.round;
  }
  if (now >= next_search_) {
    SHOAL_RETURN_IF_ERROR(FindPartitions(poll.position, now, polled));
    SHOAL_RETURN_IF_ERROR(MovePosition(poll.position, polled));
    if (polled.position) return polled;
    const auto offsets = OffsetsIn(poll.position);
    for (pb::OffsetRange& one : partitions_) {
      if (one.begin() < 0) one.set_begin(offsets.at({one.topic(), one.partition()}));
    }
    next_search_ = ends_when_caught_up_      ? absl::InfiniteFuture()
                   : polled.obstacle.empty() ? now + absl::Seconds(1)
                                             : now;
  }
  if (!ends_when_caught_up_ || !knows_ends_) SHOAL_RETURN_IF_ERROR(FindEnds(now));

  for (int i = 0; i < poll.most_portions; ++i) {
    if (std::optional<PlannedPortion> plan = PlanPortion(now)) polled.portions.push_back(*plan);
  }
  polled.waiting = LengthOfAll(partitions_);
  polled.waiting_since = WaitingSince(now);
  polled.is_exhausted = ends_when_caught_up_ && knows_ends_ && polled.waiting == 0;
  if (poll.tells_monitors) TellLagMonitors(poll, now, polled);
  return polled;
}

// A new one has no `begin` yet.
absl::Status KafkaSource::FindPartitions(const pb::SourcePosition& committed, absl::Time now,
                                         Polled& polled) {
  for (const std::string& topic : spec_.topics()) {
    const absl::StatusOr<int> count = client_->CountPartitions(topic);
    if (absl::IsNotFound(count.status()) && !ends_when_caught_up_) {
      polled.obstacle = MessageOf(count.status());
      // If it has been deleted, nobody can say where its partitions end.
      if (std::ranges::count(partitions_, topic, &pb::OffsetRange::topic) > 0)
        return absl::UnavailableError(polled.obstacle);
      continue;
    }
    SHOAL_RETURN_IF_ERROR(count.status());
    if (const auto had = std::ranges::count(committed.offsets(), topic, &pb::OffsetRange::topic);
        *count < had && !committed.has_skip_until_millis()) {
      return HasShrunk(absl::StrFormat("topic %s has %s, but the job has read from %d", topic,
                                       Counted(*count, "partition"), had),
                       now);
    }
    for (auto id = std::ranges::count(partitions_, topic, &pb::OffsetRange::topic); id < *count;
         ++id) {
      pb::OffsetRange& one = partitions_.emplace_back();
      one.set_topic(topic);
      one.set_partition(static_cast<int>(id));
      one.set_begin(-1);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int64_t>> KafkaSource::OffsetsAt(const std::string& start) {
  if (start.empty() || start == "earliest")
    return client_->FindOffsets(partitions_, KafkaClient::kFirst);
  // The ends come first, so that a record which arrives between the two calls is not passed over.
  SHOAL_ASSIGN_OR_RETURN(std::vector<int64_t> offsets,
                         client_->FindOffsets(partitions_, KafkaClient::kLast));
  const std::optional<absl::Time> time = ParseTimeOrDate(start);
  if (!time) return offsets;
  SHOAL_ASSIGN_OR_RETURN(
      const std::vector<int64_t> found,
      client_->FindOffsets(partitions_, std::max<int64_t>(0, absl::ToUnixMillis(*time))));
  for (size_t i = 0; i < found.size(); ++i) {
    if (found[i] >= 0) offsets[i] = found[i];
  }
  return offsets;
}

absl::Status KafkaSource::MovePosition(const pb::SourcePosition& committed, Polled& polled) {
  const std::string cluster = client_->ClusterId();
  const bool skips = committed.has_skip_until_millis();
  if (cluster.empty()) return absl::UnavailableError("Kafka has not said which cluster it is");
  const bool is_other_cluster = !committed.cluster().empty() && cluster != committed.cluster();
  if (is_other_cluster && !skips) {
    return RecordsLost(absl::StrFormat(
        "the job's offsets are of the Kafka cluster %s, and these brokers are of %s, so it cannot "
        "tell which records it lacks",
        committed.cluster(), cluster));
  }
  auto offsets = OffsetsIn(committed);
  const auto is_known = [&](const pb::OffsetRange& one) {
    return offsets.contains({one.topic(), one.partition()});
  };
  if (!skips && !committed.cluster().empty() && std::ranges::all_of(partitions_, is_known))
    return absl::OkStatus();

  // A partition that comes after the job's first look has nothing from before that.
  const std::string start =
      skips ? absl::FormatTime(absl::FromUnixMillis(committed.skip_until_millis()),
                               absl::UTCTimeZone())
      : committed.cluster().empty() || spec_.start() != "latest" ? spec_.start()
                                                                 : "earliest";
  SHOAL_ASSIGN_OR_RETURN(const std::vector<int64_t> starts, OffsetsAt(start));
  SHOAL_ASSIGN_OR_RETURN(const std::vector<int64_t> ends, OffsetsAt("latest"));
  for (size_t i = 0; i < partitions_.size(); ++i) {
    int64_t& offset =
        offsets.try_emplace({partitions_[i].topic(), partitions_[i].partition()}, starts[i])
            .first->second;
    if (skips && (is_other_cluster || offset < starts[i] || offset > ends[i])) offset = starts[i];
  }
  // A partition that is gone may be added again, and must then be read from its beginning.
  std::erase_if(offsets, [&](const auto& entry) {
    const auto& [topic, partition] = entry.first;
    const auto count = std::ranges::count(partitions_, topic, &pb::OffsetRange::topic);
    return skips && partition >= count && (count > 0 || is_other_cluster);
  });
  pb::SourcePosition& moved = polled.position.emplace();
  moved.set_cluster(cluster);
  for (const auto& [id, offset] : offsets) {
    pb::OffsetRange& one = *moved.add_offsets();
    one.set_topic(id.first);
    one.set_partition(id.second);
    one.set_end(offset);
  }
  return absl::OkStatus();
}

absl::Status KafkaSource::FindEnds(absl::Time now) {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<int64_t> ends, OffsetsAt("latest"));
  for (size_t i = 0; i < ends.size(); ++i) {
    pb::OffsetRange& one = partitions_[i];
    one.set_end(ends[i]);
    if (one.end() >= one.begin()) continue;
    return HasShrunk(
        absl::StrFormat("topic %s, partition %d ends at offset %d, but the job has read up to %d",
                        one.topic(), one.partition(), one.end(), one.begin()),
        now);
  }
  knows_ends_ = true;
  has_shrunk_since_ = absl::InfiniteFuture();
  return absl::OkStatus();
}

// A broker that has just started may show an old state for a moment.
absl::Status KafkaSource::HasShrunk(const std::string& how, absl::Time now) {
  constexpr absl::Duration kPatience = absl::Seconds(10);
  has_shrunk_since_ = std::min(has_shrunk_since_, now);
  const std::string why = how + ", so it has been made anew or has lost records";
  return now > has_shrunk_since_ + kPatience ? RecordsLost(why) : absl::UnavailableError(why);
}

// Those with the most to read give their shares of a full portion, so all keep about the same time.
absl::Time KafkaSource::WaitingSince(absl::Time now) {
  int64_t more = LengthOfAll(partitions_);
  for (const auto& [time, offsets] : sightings_) more -= offsets;
  if (more > 0 && (sightings_.empty() || now > sightings_.back().first + absl::Seconds(1)))
    sightings_.emplace_back(now, 0);
  if (more > 0) sightings_.back().second += more;
  while (more < 0) {
    const int64_t planned = std::min(-more, sightings_.front().second);
    more += planned;
    if ((sightings_.front().second -= planned) == 0) sightings_.pop_front();
  }
  return sightings_.empty() ? absl::InfiniteFuture() : sightings_.front().first;
}

std::optional<PlannedPortion> KafkaSource::PlanPortion(absl::Time now) {
  std::vector<pb::OffsetRange*> chosen;
  for (pb::OffsetRange& one : partitions_) {
    if (LengthOf(one) > 0) chosen.push_back(&one);
  }
  if (chosen.empty()) return std::nullopt;
  std::ranges::stable_sort(chosen, std::greater(), [](const auto* one) { return LengthOf(*one); });
  int64_t all = 0;
  size_t count = 0;
  while (count < chosen.size() && (count < kPartitionsInFullPortion || all < kOffsetsInPortion))
    all += LengthOf(*chosen[count++]);

  PlannedPortion plan{.arrived = std::min(WaitingSince(now), now)};
  const double share = std::min(1.0, kOffsetsInPortion / static_cast<double>(all));
  for (pb::OffsetRange* one : std::span(chosen).first(count)) {
    pb::OffsetRange& range = *plan.source.add_ranges() = *one;
    range.set_end(range.begin() +
                  static_cast<int64_t>(std::ceil(share * static_cast<double>(LengthOf(*one)))));
    one->set_begin(range.end());
    plan.size += LengthOf(range);
  }
  return plan;
}

// New records must not wait for this, so only a job that may be about to end awaits the answer.
void KafkaSource::TellLagMonitors(const Poll& poll, absl::Time now, Polled& polled) {
  const bool may_be_last = polled.is_exhausted && polled.portions.empty() && poll.unsaved.empty();
  const absl::Duration patience = absl::Seconds(may_be_last ? 5 : 0);
  AwaitTelling(patience, polled);
  if (is_telling_ || (now < next_telling_ && !may_be_last)) return;
  auto saved = OffsetsIn(poll.position);
  for (const pb::OffsetRange& range : poll.unsaved) {
    int64_t& offset = saved[{range.topic(), range.partition()}];
    offset = std::min(offset, range.begin());
  }
  if (saved == told_ || partitions_.empty()) return;
  std::vector<pb::OffsetRange> offsets = partitions_;
  for (pb::OffsetRange& one : offsets) one.set_begin(saved[{one.topic(), one.partition()}]);
  next_telling_ = now + absl::Seconds(1);
  told_ = std::move(saved);
  if (const absl::Status begun = client_->BeginCommit(offsets); !begun.ok())
    return OnTold(begun, polled);
  is_telling_ = true;
  AwaitTelling(patience, polled);
}

void KafkaSource::AwaitTelling(absl::Duration patience, Polled& polled) {
  if (!is_telling_) return;
  if (const std::optional<absl::Status> outcome = client_->AwaitCommit(patience))
    OnTold(*outcome, polled);
}

// The job never reads the offsets back, so a failure is only worth a warning.
void KafkaSource::OnTold(const absl::Status& outcome, Polled& polled) {
  is_telling_ = false;
  const bool has_warned = std::exchange(has_warned_of_group_, !outcome.ok());
  if (outcome.ok()) return;
  told_.clear();
  if (has_warned) return;
  polled.warnings.push_back(absl::StrFormat("lag monitors lack the offsets of the group %s: %s",
                                            group_, outcome.message()));
}

}  // namespace shoal

#include "lib/stream/folder/folder_source.h"

#include "lib/base/hash.h"
#include "lib/base/location.h"
#include "lib/base/status.h"
#include "lib/data/sources/file_parts.h"
#include "lib/spec/stream_rules.h"
#include "lib/stream/folder/listing.h"

namespace shoal {
namespace {

// Small files share a portion, and large ones are cut into parts.
constexpr int64_t kBytesInPortion = 8 << 20;
constexpr size_t kMostFilesInPortion = 64;

// It allows for a program that opens its file anew for each piece.
constexpr absl::Duration kSettleOnceClosed = absl::Milliseconds(200);

bool IsAs(const pb::TakenFile& file, int64_t size, int64_t modified_nanos) {
  return file.size() == size && file.modified_nanos() == modified_nanos;
}

absl::Time ArrivalOf(const FileInfo& info) {
  return absl::FromUnixNanos(std::max(info.modified_nanos, info.changed_nanos));
}

pb::TakenFile TakenFileOf(uint64_t key, const FileInfo& info, const FileEnds& ends) {
  pb::TakenFile file;
  file.set_name(key);
  file.set_size(info.size);
  file.set_modified_nanos(info.modified_nanos);
  file.set_ends_hash(ends.hash);
  file.set_is_whole(true);
  return file;
}

}  // namespace

FolderSource::FolderSource(const pb::JobSpec& spec, Output output)
    : folder_(spec.data().stream().folder()),
      output_(std::move(output)),
      ends_when_caught_up_(EndsWhenCaughtUp(spec)),
      settle_(absl::Seconds(
          spec.data().stream().has_settle_seconds() ? spec.data().stream().settle_seconds() : 5)) {}

absl::StatusOr<Polled> FolderSource::Next(const Poll& poll, absl::Time now) {
  Polled polled;
  SHOAL_RETURN_IF_ERROR(FollowPosition(poll));
  if (now >= next_listing_) SHOAL_RETURN_IF_ERROR(List(now));
  polled.obstacle = obstacle_;
  if (poll.position.has_skip_until_millis()) {
    SHOAL_RETURN_IF_ERROR(Skip(absl::FromUnixMillis(poll.position.skip_until_millis()),
                               polled.position.emplace(poll.position)));
  } else {
    SHOAL_RETURN_IF_ERROR(Condense(poll, polled));
  }
  if (!polled.position) SHOAL_RETURN_IF_ERROR(Plan(poll.most_portions, now, polled));

  for (const PlannedPortion& plan : spare_) {
    polled.waiting += plan.size;
    polled.waiting_since = std::min(polled.waiting_since, plan.arrived);
  }
  for (const Arrival& arrival : waiting_) {
    if (arrival.has_grown) continue;  // It has not arrived yet.
    polled.waiting += arrival.info.size;
    polled.waiting_since = std::min(polled.waiting_since, ArrivalOf(arrival.info));
  }
  polled.is_exhausted = ends_when_caught_up_ && waiting_.empty() && spare_.empty();
  return polled;
}

absl::Status FolderSource::FollowPosition(const Poll& poll) {
  if (round_ != poll.round) {
    taken_.clear();
    planned_.clear();
    spare_.clear();
    waiting_.clear();
    next_listing_ = next_full_listing_ = absl::InfinitePast();
    if (poll.position.has_earlier_files()) {
      SHOAL_RETURN_IF_ERROR(
          output_.ReadTakenFiles(poll.position.earlier_files(),
                                 [&](const pb::TakenFile& file) { taken_[file.name()] = file; }));
    }
    round_ = poll.round;
  }
  for (const pb::TakenFile& file : poll.position.files()) taken_[file.name()] = file;
  absl::erase_if(planned_, [&](const auto& planned) {
    const auto taken = taken_.find(planned.first);
    return taken != taken_.end() && taken->second.is_whole() &&
           IsAs(taken->second, planned.second.size(), planned.second.modified_nanos());
  });
  return absl::OkStatus();
}

// Listing takes a small share of the time, however many files there are. Looking at the files that
// have been taken costs more than listing their names, so that is done less often.
absl::Status FolderSource::List(absl::Time now) {
  const bool is_full = now >= next_full_listing_ || IsRemote(folder_);
  absl::flat_hash_set<uint64_t> present;
  absl::flat_hash_set<uint64_t> known;
  for (const Arrival& arrival : waiting_) known.insert(arrival.key);
  const auto is_taken = [&](uint64_t key, const FileInfo* as) {
    const auto taken = taken_.find(key);
    return taken != taken_.end() && taken->second.is_whole() &&
           (as == nullptr || IsAs(taken->second, as->size, as->modified_nanos));
  };
  const absl::Status listed = VisitArrivals(
      output_.files(), folder_,
      [&](const std::string& name) {
        const uint64_t key = HashBytes(name);
        present.insert(key);
        return !known.contains(key) && !planned_.contains(key) &&
               (is_full || !is_taken(key, nullptr));
      },
      [&](const std::string& name, FileInfo info) {
        if (const uint64_t key = HashBytes(name); info.size > 0 && !is_taken(key, &info))
          waiting_.push_back({name, key, info, std::min(now, ArrivalOf(info))});
      });
  if (absl::IsNotFound(listed)) {
    obstacle_ = folder_ + " does not exist yet";
  } else {
    SHOAL_RETURN_IF_ERROR(Within("spec.data.stream.folder", listed));
    obstacle_.clear();
  }

  present_ = std::move(present);
  vanished_.clear();
  for (const auto& [key, file] : taken_) {
    if (!present_.contains(key)) vanished_[file.ends_hash()] = key;
  }
  const auto names = static_cast<int64_t>(present_.size());
  next_listing_ = now + names * absl::Microseconds(IsRemote(folder_) ? 1000 : 10);
  if (is_full) next_full_listing_ = now + names * absl::Microseconds(200);
  if (ends_when_caught_up_) next_listing_ = absl::InfiniteFuture();
  return absl::OkStatus();
}

absl::Status FolderSource::Skip(absl::Time until, pb::SourcePosition& position) {
  const auto is_skipped = [&](const Arrival& arrival) { return ArrivalOf(arrival.info) < until; };
  for (const Arrival& arrival : waiting_) {
    if (!is_skipped(arrival)) continue;
    const absl::StatusOr<FileEnds> ends =
        EndsOf(output_.files(), JoinPath(folder_, arrival.name), arrival.info.size);
    if (absl::IsUnavailable(ends.status())) return ends.status();
    // Nobody has counted its records, so it is given more than it can have.
    (*position.add_files() = TakenFileOf(arrival.key, arrival.info, ends.value_or(FileEnds())))
        .set_records(INT64_MAX);
  }
  std::erase_if(waiting_, is_skipped);
  position.clear_skip_until_millis();
  return absl::OkStatus();
}

// Every commit record has the files that were taken lately. Once those are many, they join the
// earlier ones in a file, and earlier ones that have been deleted are forgotten.
absl::Status FolderSource::Condense(const Poll& poll, Polled& polled) {
  const size_t most = std::max<size_t>(1000, taken_.size() / 32);
  if (std::cmp_less(poll.position.files_size(), most)) return absl::OkStatus();
  absl::flat_hash_set<uint64_t> recent;
  for (const pb::TakenFile& file : poll.position.files()) recent.insert(file.name());
  absl::erase_if(taken_, [&](const auto& taken) {
    return !present_.contains(taken.first) && !recent.contains(taken.first);
  });
  std::vector<const pb::TakenFile*> all;
  for (const auto& [key, file] : taken_) all.push_back(&file);
  SHOAL_ASSIGN_OR_RETURN(pb::StoredFile stored, output_.WriteTakenFiles(all, poll.serial));
  polled.position.emplace(poll.position).clear_files();
  *polled.position->mutable_earlier_files() = std::move(stored);
  return absl::OkStatus();
}

absl::Status FolderSource::Plan(int most, absl::Time now, Polled& polled) {
  std::vector<PlannedPortion> plans(std::make_move_iterator(spare_.begin()),
                                    std::make_move_iterator(spare_.end()));
  std::deque<Arrival> later;
  absl::Status status;
  // Only the plan after it shows that a plan is full.
  while (!waiting_.empty() && std::ssize(plans) <= most && most > 0) {
    pb::TakenFile file;
    const absl::StatusOr<Readiness> readiness = Examine(waiting_.front(), now, file);
    if (!readiness.ok() && !absl::IsNotFound(readiness.status())) status = readiness.status();
    // A run that is to end takes its files in order, so it waits, and leaves no plan half full.
    if (!status.ok() ||
        (ends_when_caught_up_ && readiness.ok() && *readiness == Readiness::kSettling)) {
      most = std::min(most, static_cast<int>(plans.size()) - 1);
      break;
    }
    Arrival arrival = std::move(waiting_.front());
    waiting_.pop_front();
    if (!readiness.ok()) continue;
    if (*readiness == Readiness::kReady) {
      AddToPlans(arrival, planned_[arrival.key] = file, plans);
    } else if (ends_when_caught_up_) {
      polled.warnings.push_back(JoinPath(folder_, arrival.name) +
                                " is still being written, and is left for the next run");
    } else {
      later.push_back(std::move(arrival));
    }
  }
  waiting_.insert(waiting_.begin(), later.begin(), later.end());
  const auto given =
      plans.begin() + (status.ok() ? std::clamp<int64_t>(most, 0, std::ssize(plans)) : 0);
  polled.portions.assign(plans.begin(), given);
  spare_.assign(given, plans.end());
  return status;
}

absl::StatusOr<FolderSource::Readiness> FolderSource::Examine(Arrival& arrival, absl::Time now,
                                                              pb::TakenFile& file) {
  FileSystem& files = output_.files();
  const std::string path = JoinPath(folder_, arrival.name);
  const bool appears_whole = IsRemote(path);
  const std::optional<bool> is_open = files.IsBeingWritten(path);
  SHOAL_ASSIGN_OR_RETURN(const FileInfo info, files.Stat(path));
  if (info.size != arrival.info.size || info.modified_nanos != arrival.info.modified_nanos) {
    arrival = {arrival.name, arrival.key, info, now, /*has_grown=*/!appears_whole};
    if (!appears_whole) return Readiness::kUnfinished;
  }
  if (is_open.value_or(false) || info.size == 0) {
    arrival.has_grown = arrival.has_grown || now > arrival.unchanged_since + settle_;
    return Readiness::kUnfinished;
  }
  SHOAL_ASSIGN_OR_RETURN(const FileEnds ends, EndsOf(files, path, info.size));

  // Renaming a file into place moves only its time of change.
  const bool looks_whole = ends.looks_whole || info.changed_nanos > info.modified_nanos;
  const absl::Duration settle = is_open.has_value() && looks_whole && !arrival.has_grown
                                    ? std::min(settle_, kSettleOnceClosed)
                                    : settle_;
  if (!appears_whole && now < arrival.unchanged_since + settle) return Readiness::kSettling;
  file = TakenFileOf(arrival.key, info, ends);
  SHOAL_ASSIGN_OR_RETURN(const int64_t records, RecordsTakenOf(path, file));
  file.set_records(records);
  return Readiness::kReady;
}

absl::StatusOr<int64_t> FolderSource::RecordsTakenOf(const std::string& path,
                                                     const pb::TakenFile& file) {
  if (const auto old = taken_.find(file.name());
      old != taken_.end() && old->second.size() <= file.size()) {
    SHOAL_ASSIGN_OR_RETURN(const FileEnds ends, EndsOf(output_.files(), path, old->second.size()));
    if (ends.hash == old->second.ends_hash()) return old->second.records();
  }
  const auto renamed = vanished_.find(file.ends_hash());
  const auto old = renamed == vanished_.end() ? taken_.end() : taken_.find(renamed->second);
  const bool is_same = old != taken_.end() && IsAs(old->second, file.size(), file.modified_nanos());
  return is_same ? old->second.records() : 0;
}

void FolderSource::AddToPlans(const Arrival& arrival, const pb::TakenFile& file,
                              std::vector<PlannedPortion>& plans) {
  pb::DataFile whole;
  whole.set_path(JoinPath(folder_, arrival.name));
  whole.set_size(file.size());
  whole.set_modified_nanos(file.modified_nanos());
  const auto may_share = [](const pb::TakenFile& one, int64_t beside) {
    return one.records() == 0 && one.size() + beside <= kBytesInPortion;
  };
  for (pb::DataFile& part : CutIntoParts(whole, kBytesInPortion)) {
    if (plans.empty() || plans.back().files.size() == kMostFilesInPortion ||
        !may_share(plans.back().files.back(), 0) || !may_share(file, plans.back().size))
      plans.push_back({.arrived = ArrivalOf(arrival.info)});
    PlannedPortion& plan = plans.back();
    plan.size += part.has_part() ? part.part().end() - part.part().begin() : part.size();
    plan.files.push_back(file);
    *plan.source.add_files() = std::move(part);
  }
}

}  // namespace shoal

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

constexpr int64_t kUncounted = INT64_MAX;

absl::Time ArrivalOf(const FileInfo& info) {
  return absl::FromUnixNanos(std::max(info.modified_nanos, info.changed_nanos));
}

pb::TakenFile TakenFileOf(uint64_t key, const FileInfo& info, const FileEnds& ends) {
  pb::TakenFile file;
  file.set_name(key);
  file.set_size(info.size);
  file.set_modified_nanos(info.modified_nanos);
  file.set_ends_hash(ends.hash);
  file.set_head_hash(ends.head_hash);
  file.set_identity(info.identity);
  file.set_is_whole(true);
  return file;
}

// Makes a part begin at `offset`.
void CutAt(int64_t offset, std::vector<pb::DataFile>& parts) {
  if (!parts[0].has_part()) parts[0].mutable_part()->set_end(parts[0].size());
  const auto part = std::ranges::upper_bound(
      parts, offset, {}, [](const pb::DataFile& one) { return one.part().end(); });
  if (part->part().begin() == offset) return;
  pb::DataFile before = *part;
  before.mutable_part()->set_end(offset);
  part->mutable_part()->set_begin(offset);
  parts.insert(part, std::move(before));
}

}  // namespace

FolderSource::FolderSource(const pb::JobSpec& spec, Output output)
    : folder_(spec.data().stream().folder()),
      output_(std::move(output)),
      ends_when_caught_up_(EndsWhenCaughtUp(spec)),
      settle_(absl::Seconds(
          spec.data().stream().has_settle_seconds() ? spec.data().stream().settle_seconds() : 5)),
      taken_(output_) {}

absl::StatusOr<Polled> FolderSource::Next(const Poll& poll, absl::Time now) {
  Polled polled;
  SHOAL_RETURN_IF_ERROR(FollowPosition(poll));
  if (now >= next_listing_) SHOAL_RETURN_IF_ERROR(List(now));
  polled.obstacle = obstacle_;
  if (poll.position.has_skip_until_millis()) {
    SHOAL_RETURN_IF_ERROR(Skip(absl::FromUnixMillis(poll.position.skip_until_millis()),
                               polled.position.emplace(poll.position)));
  } else if (taken_.HasManyRecent(poll.position)) {
    SHOAL_RETURN_IF_ERROR(Condense(poll, polled));
  }
  if (!polled.position) SHOAL_RETURN_IF_ERROR(Plan(poll.most_portions, now, polled));

  for (const PlannedPortion& plan : spare_) {
    polled.waiting += plan.size;
    polled.waiting_since = std::min(polled.waiting_since, plan.arrived);
  }
  for (const Arrival& arrival : waiting_) {
    if (arrival.has_grown) {  // It has not arrived yet.
      polled.obstacle = JoinPath(folder_, arrival.name) + " is still being written";
      continue;
    }
    polled.waiting += arrival.info.size;
    polled.waiting_since = std::min(polled.waiting_since, ArrivalOf(arrival.info));
  }
  polled.is_exhausted = ends_when_caught_up_ && waiting_.empty() && spare_.empty();
  return polled;
}

absl::Status FolderSource::FollowPosition(const Poll& poll) {
  if (round_ != poll.round) {
    planned_.clear();
    spare_.clear();
    waiting_.clear();
    next_listing_ = next_full_listing_ = absl::InfinitePast();
    SHOAL_RETURN_IF_ERROR(taken_.ReadEarlier(poll.position));
    round_ = poll.round;
  }
  taken_.NoteRecent(poll.position);
  absl::erase_if(planned_, [&](const auto& planned) {
    const pb::TakenFile* taken = taken_.WithName(planned.first);
    return taken != nullptr && taken->is_whole() &&
           IsAs(*taken, planned.second.size(), planned.second.modified_nanos());
  });
  return absl::OkStatus();
}

// Listing takes a small share of the time, however many files there are. Looking at the files that
// have been taken costs more than listing their names, so that is done less often.
absl::Status FolderSource::List(absl::Time now) {
  const bool is_full = now >= next_full_listing_ || IsRemote(folder_);
  absl::flat_hash_map<uint64_t, std::string> present;
  absl::flat_hash_set<uint64_t> known;
  for (const Arrival& arrival : waiting_) known.insert(arrival.key);
  const auto is_taken = [&](uint64_t key, const FileInfo* as) {
    const pb::TakenFile* taken = taken_.WithName(key);
    return taken != nullptr && taken->is_whole() &&
           (as == nullptr || IsAs(*taken, as->size, as->modified_nanos));
  };
  const absl::Status listed = VisitArrivals(
      output_.files(), folder_,
      [&](const std::string& name) {
        const uint64_t key = HashBytes(name);
        present.emplace(key, name);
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
    (*position.add_files() = TakenFileOf(arrival.key, arrival.info, ends.value_or(FileEnds())))
        .set_records(kUncounted);
  }
  std::erase_if(waiting_, is_skipped);
  position.clear_skip_until_millis();
  return absl::OkStatus();
}

absl::Status FolderSource::Condense(const Poll& poll, Polled& polled) {
  absl::flat_hash_set<uint64_t> waiting;
  for (const Arrival& arrival : waiting_) waiting.insert(arrival.info.identity);
  const auto is_present = [&](uint64_t name) { return present_.contains(name); };
  SHOAL_ASSIGN_OR_RETURN(
      polled.position, taken_.Condense(poll.position, poll.serial, is_present, std::move(waiting)));
  return absl::OkStatus();
}

absl::Status FolderSource::Plan(int most, absl::Time now, Polled& polled) {
  std::vector<PlannedPortion> plans(std::make_move_iterator(spare_.begin()),
                                    std::make_move_iterator(spare_.end()));
  std::deque<Arrival> later;
  absl::Status status;
  // Only the plan after it shows that a plan is full.
  while (!waiting_.empty() && std::ssize(plans) <= most && most > 0) {
    const absl::StatusOr<Readiness> readiness = Examine(waiting_.front(), now);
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
      planned_[arrival.key] = arrival.file;
      AddToPlans(arrival, plans);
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

absl::StatusOr<FolderSource::Readiness> FolderSource::Examine(Arrival& arrival, absl::Time now) {
  FileSystem& files = output_.files();
  const std::string path = JoinPath(folder_, arrival.name);
  const bool appears_whole = IsRemote(path);
  const std::optional<bool> is_open = files.IsBeingWritten(path);
  SHOAL_ASSIGN_OR_RETURN(const FileInfo info, files.Stat(path));
  if (info.size != arrival.info.size || info.modified_nanos != arrival.info.modified_nanos) {
    arrival.info = info;
    arrival.unchanged_since = now;
    arrival.has_grown = arrival.was_closed && !appears_whole;
    if (!appears_whole) return Readiness::kUnfinished;
  }
  if (is_open.value_or(false) || info.size == 0) {
    arrival.has_grown = arrival.has_grown || now > arrival.unchanged_since + settle_;
    return Readiness::kUnfinished;
  }
  arrival.was_closed = true;
  SHOAL_ASSIGN_OR_RETURN(const FileEnds ends, EndsOf(files, path, info.size));

  // Renaming a file into place moves only its time of change.
  const bool looks_whole = ends.looks_whole || info.changed_nanos > info.modified_nanos;
  const absl::Duration settle = is_open.has_value() && looks_whole && !arrival.has_grown
                                    ? std::min(settle_, kSettleOnceClosed)
                                    : settle_;
  if (!appears_whole && now < arrival.unchanged_since + settle) return Readiness::kSettling;
  pb::TakenFile& file = arrival.file = TakenFileOf(arrival.key, info, ends);
  if (std::ranges::any_of(planned_, [&](const auto& one) { return IsRenamed(one.second, file); }))
    return Readiness::kUnfinished;  // Its old name is yet to be committed, or given up.
  SHOAL_ASSIGN_OR_RETURN(arrival.taken, FindTaken(path, file));
  file.set_records(arrival.taken.records());
  return Readiness::kReady;
}

bool FolderSource::IsRenamed(const pb::TakenFile& old, const pb::TakenFile& file) const {
  if (file.identity() == 0 || old.identity() != file.identity()) return false;
  const auto name = present_.find(old.name());
  return name == present_.end() ||
         output_.files().Stat(JoinPath(folder_, name->second)).value_or(FileInfo()).identity !=
             file.identity();
}

absl::StatusOr<pb::TakenFile> FolderSource::FindTaken(const std::string& path,
                                                      const pb::TakenFile& file) {
  std::vector<const pb::TakenFile*> candidates;
  if (const pb::TakenFile* old = taken_.WithIdentity(file.identity());
      old != nullptr && IsRenamed(*old, file))
    candidates.push_back(old);
  if (const pb::TakenFile* old = taken_.WithName(file.name())) candidates.push_back(old);
  for (const pb::TakenFile* old : candidates) {
    // What was not yet taken of it may have been mended.
    if (!old->is_whole() && old->head_hash() == file.head_hash()) return *old;
    if (old->size() > file.size()) continue;
    SHOAL_ASSIGN_OR_RETURN(const FileEnds ends, EndsOf(output_.files(), path, old->size()));
    if (ends.hash == old->ends_hash()) return *old;
  }
  return pb::TakenFile();
}

void FolderSource::AddToPlans(const Arrival& arrival, std::vector<PlannedPortion>& plans) const {
  const pb::TakenFile& file = arrival.file;
  const auto may_share = [](const pb::TakenFile& one, int64_t beside) {
    return one.records() == 0 && one.size() + beside <= kBytesInPortion;
  };
  pb::DataFile whole;
  whole.set_path(JoinPath(folder_, arrival.name));
  whole.set_size(file.size());
  whole.set_modified_nanos(file.modified_nanos());
  std::vector<pb::DataFile> parts = CutIntoParts(whole, kBytesInPortion);
  const bool has_skipped_start = file.records() == kUncounted && arrival.taken.size() < file.size();
  if (has_skipped_start) CutAt(arrival.taken.size(), parts);

  for (pb::DataFile& part : parts) {
    if (plans.empty() || plans.back().files.size() == kMostFilesInPortion ||
        !may_share(plans.back().files.back(), 0) || !may_share(file, plans.back().size) ||
        plans.back().source.files().rbegin()->has_part())
      plans.push_back({.arrived = ArrivalOf(arrival.info)});
    PlannedPortion& plan = plans.back();
    plan.size += part.has_part() ? part.part().end() - part.part().begin() : part.size();
    pb::TakenFile& planned = plan.files.emplace_back(file);
    // The parts that were skipped are read only to count their records.
    if (has_skipped_start && part.part().begin() < arrival.taken.size()) {
      (planned = arrival.taken).set_name(file.name());
    } else if (has_skipped_start) {
      planned.clear_records();
    }
    *plan.source.add_files() = std::move(part);
  }
}

}  // namespace shoal

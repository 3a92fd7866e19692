#include "lib/checkpoint/rollback.h"

#include "absl/strings/str_join.h"
#include "lib/base/clock.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/source_position.h"
#include "lib/spec/job_status.h"
#include "lib/spec/spec.h"
#include "lib/spec/stream_rules.h"

namespace shoal {
namespace {

absl::StatusOr<pb::CommitRecord> FindKept(const Output& output, const pb::Rollback& request) {
  SHOAL_ASSIGN_OR_RETURN(const Output::Contents contents, output.Read());
  if (!request.has_to()) {
    absl::StatusOr<pb::CommitRecord> published = FindPublished(contents.commit_records);
    return published.ok() ? published : Invalid("%s", published.status().message());
  }
  std::vector<std::string> kept;
  for (const pb::CommitRecord& commit_record : contents.commit_records) {
    const pb::Checkpoint& checkpoint = commit_record.checkpoint();
    if (!commit_record.has_checkpoint()) continue;
    if (request.to() == "latest" || request.to() == std::to_string(checkpoint.number()))
      return commit_record;
    kept.push_back(absl::StrFormat("%d (%s)", checkpoint.number(), checkpoint.time()));
  }
  return Invalid("%s has no checkpoint %s; it keeps %s", output.folder(), Quoted(request.to()),
                 kept.empty() ? "none" : absl::StrJoin(kept, ", "));
}

// What was only read ahead is read again, since the user may have mended or removed it.
void UnreadPortions(int64_t untouched_from, pb::StreamState& stream) {
  auto& portions = *stream.mutable_portions();
  pb::SourcePosition& position = *stream.mutable_position();
  while (!portions.empty() && portions.rbegin()->cut().first_split() >= untouched_from) {
    const pb::Portion& last = *portions.rbegin();
    stream.set_next_split(last.cut().first_split());
    stream.set_next_version(last.cut().first_version());
    stream.set_records(stream.records() - last.records());
    position.mutable_files()->MergeFrom(last.files());
    for (const pb::OffsetRange& range : last.ranges()) MoveOffset(range, range.begin(), position);
    portions.RemoveLast();
  }
  stream.clear_bad_records();
}

// Whether the user has removed or rewritten a file that the portion has a copy of.
absl::StatusOr<bool> IsWithdrawn(const pb::Portion& portion, FileSystem& files) {
  for (int i = 0; i < portion.paths_size(); ++i) {
    const absl::StatusOr<FileInfo> now = files.Stat(portion.paths(i));
    if (absl::IsNotFound(now.status())) return true;
    SHOAL_RETURN_IF_ERROR(now.status());
    const pb::TakenFile& then = portion.files(i);
    const bool has_grown = now->size > then.size() && now->identity == then.identity();
    if (!has_grown && (now->size != then.size() || now->modified_nanos != then.modified_nanos()))
      return true;
  }
  return false;
}

}  // namespace

absl::StatusOr<pb::CommitRecord> FindPublished(std::span<const pb::CommitRecord> newest_first) {
  const pb::StreamStatus shown =
      newest_first.empty() ? pb::StreamStatus() : newest_first.front().stream().shown();
  for (const pb::CommitRecord& kept : newest_first) {
    if (kept.has_checkpoint() && kept.checkpoint().number() == shown.published().number())
      return kept;
  }
  if (shown.has_published()) {
    return Error(absl::StatusCode::kNotFound, "the published checkpoint, %d, is gone",
                 shown.published().number());
  }
  return Error(absl::StatusCode::kNotFound, "the stream has published no model%s%s",
               shown.has_held_back() ? ", since " : " yet", shown.held_back());
}

void Publish(pb::CommitRecord& commit_record) {
  pb::StreamStatus& shown = *commit_record.mutable_stream()->mutable_shown();
  shown.clear_held_back();
  shown.mutable_published()->set_number(commit_record.checkpoint().number());
  shown.mutable_published()->set_model_version(commit_record.checkpoint().version());
  shown.mutable_published()->set_time(commit_record.checkpoint().time());
}

void BeginEra(Serial serial, pb::CommitRecord& commit_record) {
  pb::Checkpoint& checkpoint = *commit_record.mutable_checkpoint();
  checkpoint.set_era(commit_record.number());
  for (pb::Snapshot& snapshot : *checkpoint.mutable_snapshots()) snapshot.set_ownership(serial);
}

absl::StatusOr<pb::CommitRecord> RollBack(const Output& output, pb::CommitRecord current,
                                          const pb::Rollback& request, Serial serial) {
  if (!IsStream(current.job().spec()))
    return Invalid("only a job with spec.data.stream can be rolled back");
  const std::optional<absl::Time> until = ParseTimeOrDate(request.skip_until());
  if (request.has_skip_until() && (!until || request.skip() || *until > Now() + absl::Minutes(1))) {
    return Invalid(
        "the time to skip until must be a past one, like 2024-03-01T12:00:00Z, and cannot go with "
        "skipping all");
  }
  SHOAL_ASSIGN_OR_RETURN(const pb::CommitRecord kept, FindKept(output, request));

  pb::StreamState stream = kept.stream();
  UnreadPortions(kept.checkpoint().untouched_from(), stream);
  if (until) stream.mutable_position()->set_skip_until_millis(absl::ToUnixMillis(*until));
  if (request.skip()) *stream.mutable_position() = current.stream().position();
  // The portions that some partition has begun must run to their ends, or its ledger would stay
  // open.
  for (pb::Portion& portion : *stream.mutable_portions()) {
    SHOAL_ASSIGN_OR_RETURN(const bool is_withdrawn, IsWithdrawn(portion, output.files()));
    if (is_withdrawn || request.skip() ||
        (until && absl::FromUnixMillis(portion.arrived_millis()) < *until))
      portion.set_is_skipped(true);
    if (portion.has_ids()) portion.mutable_ids()->set_is_skipped(portion.is_skipped());
  }
  stream.set_is_caught_up(false);
  stream.set_portions_from(current.stream().portions_from());
  // To choose a model that was held back is to vouch for it, so its course begins anew.
  if (stream.shown().has_held_back()) stream.clear_gate();
  for (pb::Gate::Head& head : *stream.mutable_gate()->mutable_heads()) {
    head.clear_judged();
    head.clear_open();
  }
  *current.mutable_stream() = std::move(stream);
  *current.mutable_id_files() = kept.id_files();

  // Numbers and attempts only rise.
  pb::Checkpoint checkpoint = kept.checkpoint();
  checkpoint.set_number(current.checkpoint().number() + 1);
  checkpoint.set_attempt(current.checkpoint().attempt());
  checkpoint.set_time(current.checkpoint().time());
  *current.mutable_checkpoint() = std::move(checkpoint);
  BeginEra(serial, current);
  Publish(current);
  SHOAL_ASSIGN_OR_RETURN(const Output::Missing missing, output.FindMissing(current));
  if (!missing.of_checkpoint) return current;
  return Invalid("checkpoint %d lacks %s; choose another", kept.checkpoint().number(),
                 *missing.of_checkpoint);
}

absl::StatusOr<pb::CommitRecord> RollBackInOutput(const Output& output,
                                                  const pb::Rollback& request) {
  SHOAL_ASSIGN_OR_RETURN(Output::Contents contents, output.Read());
  if (contents.commit_records.empty())
    return Invalid("%s holds no job; give a job's output folder or its URL", output.folder());
  pb::CommitRecord& current = contents.commit_records.front();
  current.set_number(contents.highest_number + 1);
  current.set_incarnation(current.number());
  absl::StatusOr<pb::CommitRecord> next =
      RollBack(output, current, request, SerialSource(current.incarnation()).Next());
  const absl::Status committed = next.ok() ? output.Commit(*next) : next.status();
  if (absl::IsAborted(committed)) {
    return Error(absl::StatusCode::kAborted,
                 "a master is writing to %s; give its URL in place of the output", output.folder());
  }
  SHOAL_RETURN_IF_ERROR(committed);

  if (absl::StatusOr<pb::JobStatus> status = output.ReadStatus(); status.ok()) {
    status->clear_reason();
    *status->mutable_stream() = next->stream().shown();
    *status->mutable_checkpoint() = status->stream().published();
    status->set_model_version(next->checkpoint().version());
    status->mutable_records()->set_trained(next->checkpoint().ledger().trained());
    status->mutable_records()->set_skipped(next->checkpoint().ledger().skipped());
    SHOAL_RETURN_IF_ERROR(output.WriteStatus(
        Ended(*status, pb::JobStatus::Suspended, "", std::string("rolled back; ") + kHowToResume)));
  }
  return next;
}

}  // namespace shoal

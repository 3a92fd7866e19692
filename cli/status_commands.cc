// `shoal status` and `shoal scale`.
#include <unistd.h>

#include <csignal>

#include "cli/commands.h"
#include "cli/job_client.h"
#include "cli/progress.h"
#include "lib/base/clock.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/output.h"
#include "lib/checkpoint/verdict.h"
#include "lib/spec/job_status.h"

namespace shoal::cli {
namespace {

constexpr absl::Duration kBetweenLooks = absl::Milliseconds(500);

// A master that has gone from a URL may be replaced, or its job may have ended.
constexpr absl::Duration kPatienceWithUrl = absl::Seconds(30);

// For a job whose status does not tell how it ended, because it was killed or its disk was full.
pb::JobStatus Deduce(const Output& output, const std::optional<pb::JobStatus>& stored,
                     const pb::CommitRecord& last) {
  pb::JobStatus status = stored.value_or(BlankStatus(last.job()));
  if (last.has_checkpoint()) {
    status.mutable_checkpoint()->set_number(last.checkpoint().number());
    status.mutable_checkpoint()->set_model_version(VersionOf(last.checkpoint()));
    status.mutable_checkpoint()->set_time(last.checkpoint().time());
  }
  if (last.has_checkpoint() && IsFinished(last)) {
    if (const pb::StreamStatus& shown = last.stream().shown(); shown.has_held_back())
      return Ended(status, pb::JobStatus::Failed, kHeldBack, shown.held_back());
    if (const std::optional<std::string> why = WhyWorseThanConstant(last))
      return Ended(status, pb::JobStatus::Failed, kWorseThanConstant, *why);
    return Ended(status, pb::JobStatus::Succeeded, "",
                 "its last figures were not written; run the job again to see them");
  }
  if (!stored && !IsOnS3(output.folder())) {
    return Ended(status, pb::JobStatus::Failed, "StorageError",
                 "it could not write its status, as when its disk is full. Make room or mend the "
                 "output, then run the job again");
  }
  if (!IsOnS3(output.folder())) {
    return Ended(status, pb::JobStatus::Suspended, "",
                 "its processes are gone; run the job again to resume it");
  }
  status.set_message("this is as of its last checkpoint; it is not running on this machine");
  return status;
}

absl::StatusOr<pb::JobStatus> ReadFromOutput(const Output& output) {
  absl::StatusOr<pb::JobStatus> stored = output.ReadStatus();
  if (stored.ok() ? HasEnded(*stored) : !absl::IsNotFound(stored.status())) return stored;
  const Output::Contents contents = output.Read().value_or(Output::Contents());
  if (!stored.ok() && contents.commit_records.empty()) {
    return Error(absl::StatusCode::kNotFound,
                 "%s holds no job; give a job's output folder or its URL", output.folder());
  }
  return Deduce(output, stored.ok() ? std::optional(*stored) : std::nullopt,
                contents.commit_records.empty() ? pb::CommitRecord() : contents.commit_records[0]);
}

absl::StatusOr<pb::JobStatus> FetchStatus(const std::string& run, const std::string& query = "") {
  const absl::StatusOr<std::string> live =
      CallJob(run, {.method = "GET", .path = "/v1/job" + query});
  if (absl::IsNotFound(live.status())) return ReadFromOutput(Output(AnyFileSystem(), run));
  SHOAL_RETURN_IF_ERROR(live.status());
  pb::JobStatus status;
  SHOAL_RETURN_IF_ERROR(Within(run, FromOwnJsonText(*live, status)));
  return status;
}

// What `--watch` prints for one look.
std::string Frame(const pb::JobStatus& status, bool json) {
  if (json) return ToJsonText(status) + "\n";
  if (isatty(STDOUT_FILENO) != 0) return "\033[H\033[J" + Summary(status);
  return HasEnded(status) ? Summary(status) : ProgressLine(status) + "\n";
}

absl::Status Watch(const std::string& run, bool json) {
  std::signal(SIGINT, [](int) { _exit(static_cast<int>(Exit::kInterrupted)); });
  std::string shown;
  for (absl::Time last_seen;; Pause(kBetweenLooks, {})) {
    const absl::StatusOr<pb::JobStatus> status = FetchStatus(run, "?watching");
    if (absl::IsUnavailable(status.status()) && !shown.empty()) {
      if (!IsUrl(run) || Now() < last_seen + kPatienceWithUrl) continue;
      return Error(absl::StatusCode::kUnavailable,
                   "the master at %s has gone; if the job has ended, its output has the status",
                   run);
    }
    SHOAL_RETURN_IF_ERROR(status.status());
    last_seen = Now();
    if (const std::string frame = Frame(*status, json); std::exchange(shown, frame) != frame)
      SHOAL_RETURN_IF_ERROR(Print(frame));
    if (HasEnded(*status)) return absl::OkStatus();
  }
}

}  // namespace

Exit Status::Execute() const {
  if (watch) return Finish(Watch(run, json));
  const absl::StatusOr<pb::JobStatus> status = FetchStatus(run);
  if (!status.ok()) return Finish(status.status());
  return Finish(Print(json ? ToJsonText(*status, 2) + "\n" : Summary(*status)));
}

Exit Scale::Execute() const {
  if (!workers && !ps && !copies)
    return Finish(Invalid("give --workers, --ps or --copies"), Exit::kBadUsage);
  pb::Scale scale;
  if (workers) scale.set_workers(*workers);
  if (ps) scale.set_ps(*ps);
  if (copies) scale.set_copies(*copies);
  const std::string body = ToJsonText(scale);
  if (const absl::Status bad = FromJsonText(body, scale); !bad.ok()) {
    return Finish(Invalid("--%s", bad.message()), Exit::kBadUsage);
  }
  const absl::StatusOr<std::string> answer =
      CallJob(run, {.method = "PUT", .path = "/v1/job/scale", .body = body});
  if (!answer.ok())
    return Finish(answer.status(),
                  absl::IsInvalidArgument(answer.status()) ? Exit::kBadUsage : Exit::kFailed);
  pb::JobStatus status;
  if (const absl::Status bad = FromOwnJsonText(*answer, status); !bad.ok()) return Finish(bad);
  return Finish(
      Print(absl::StrFormat("%s is scaling to %s and %d ps%s\n", Printable(status.name()),
                            Counted(workers.value_or(status.workers().desired()), "worker"),
                            ps.value_or(status.ps().desired()),
                            !copies        ? ""
                            : *copies == 1 ? ", with one copy of each partition"
                                           : ", with two copies of each partition")));
}

}  // namespace shoal::cli

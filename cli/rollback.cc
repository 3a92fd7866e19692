#include "lib/checkpoint/rollback.h"

#include "cli/commands.h"
#include "cli/job_client.h"
#include "lib/base/clock.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal::cli {
namespace {

// Returns the checkpoint that is now published.
absl::StatusOr<pb::JobStatus::Checkpoint> RollBackJob(const std::string& run,
                                                      const pb::Rollback& request) {
  const absl::StatusOr<std::string> answer =
      CallJob(run, {.method = "POST", .path = "/v1/job/rollback", .body = ToJsonText(request)});
  if (absl::IsNotFound(answer.status())) {
    SHOAL_ASSIGN_OR_RETURN(const pb::CommitRecord committed,
                           RollBackInOutput(Output(AnyFileSystem(), run), request));
    return committed.stream().shown().published();
  }
  SHOAL_RETURN_IF_ERROR(answer.status());
  pb::JobStatus status;
  SHOAL_RETURN_IF_ERROR(FromOwnJsonText(*answer, status));
  return status.stream().published();
}

}  // namespace

Exit Rollback::Execute() const {
  pb::Rollback request;
  if (!to.empty()) request.set_to(Printable(to));
  if (skip) request.set_skip(true);
  if (!skip_until.empty())
    request.set_skip_until(skip_until == "now" ? FormatFineTimestamp(Now())
                                               : Printable(skip_until));
  const absl::StatusOr<pb::JobStatus::Checkpoint> published = RollBackJob(run, request);
  if (!published.ok()) {
    return Finish(published.status(),
                  absl::IsInvalidArgument(published.status()) ? Exit::kBadUsage : Exit::kFailed);
  }
  return Finish(
      Print(absl::StrFormat("rolled back to version %s, which is published as checkpoint %d\n",
                            WithCommas(published->model_version()), published->number())));
}

}  // namespace shoal::cli

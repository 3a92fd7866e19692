#include <csignal>
#include <filesystem>

#include "cli/commands.h"
#include "cli/manifest.h"
#include "cli/progress.h"
#include "lib/base/log.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/io/file_system.h"
#include "lib/model/isa.h"
#include "operator/local/local_job.h"

namespace shoal::cli {
namespace {

std::string Absolute(const std::string& path) {
  if (IsOnS3(path)) return path;
  std::error_code error;
  const std::filesystem::path absolute =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error ? path : absolute.string();
}

absl::StatusOr<pb::Job> Prepare(const Run& run) {
  SHOAL_RETURN_IF_ERROR(ChooseIsa().status());
  if (run.output.find("://") != std::string::npos && !IsOnS3(run.output))
    return Invalid("--output: must be a path, or like s3://BUCKET/PATH");
  SHOAL_ASSIGN_OR_RETURN(pb::Job job, LoadManifest(run.manifest, run.overrides));
  if (!run.output.empty()) job.mutable_spec()->set_output(Absolute(run.output));
  SHOAL_RETURN_IF_ERROR(EnterFolderOf(run.manifest));
  const std::string output = Absolute(job.spec().output());
  if (Printable(output) != output) {
    return Invalid("the output %s has control characters or is not UTF-8; choose another",
                   Quoted(output));
  }
  job.mutable_spec()->set_output(output);
  return job;
}

}  // namespace

Exit Run::Execute() const {
  const absl::StatusOr<Address> address = Address::Parse(listen);
  if (!address.ok()) return Finish(Within("--listen", address.status()), Exit::kBadUsage);
  const absl::StatusOr<pb::Job> job = Prepare(*this);
  if (!job.ok()) return Finish(job.status(), Exit::kBadUsage);
  if (!address->IsLoopback() && !job->spec().security().token_for_reading())
    LogWarning("anyone who can reach %s can read this job's status", listen);

  // A closed log or a file size limit is an error to report, and no reason to die. Children inherit
  // this.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  pb::JobStatus status;
  {
    ProgressDisplay display;
    status = RunLocally(*job, *address, [&](const pb::JobStatus& now) { display.Show(now); });
  }
  const bool failed = status.phase() == pb::JobStatus::Failed;
  absl::Status printed;
  if (json) {
    printed = Print(ToJsonText(status, 2) + "\n");
  } else if (!failed) {
    printed =
        Print(absl::StrFormat("%s%-12s %s\n", Summary(status), "output", job->spec().output()));
  }
  if (failed) return Finish(absl::UnknownError(status.reason() + ": " + status.message()));
  return status.phase() == pb::JobStatus::Suspended ? Exit::kInterrupted : Finish(printed);
}

}  // namespace shoal::cli

#include "master/dashboard/reporter.h"

#include <utility>

#include "lib/base/clock.h"
#include "lib/base/status.h"
#include "lib/spec/job_status.h"
#include "master/dashboard/page.h"

namespace shoal {

Reporter::Reporter(const Output& output)
    : output_(output), tensorboard_(output.files(), JoinPath(output.folder(), "tensorboard")) {}

absl::Status Reporter::Write(const JobSummary& summary) {
  absl::Status extras = UpdateReport(summary);
  extras.Update(tensorboard_.Update(summary, Now()));
  SHOAL_RETURN_IF_ERROR(output_.WriteStatus(summary.status));
  return extras;
}

absl::Status Reporter::UpdateReport(const JobSummary& summary) {
  const bool has_ended = HasEnded(summary.status);
  if (!std::exchange(is_first_write_, false) && !has_ended) return absl::OkStatus();
  FileSystem& files = output_.files();
  const std::string path = JoinPath(output_.folder(), "report.html");
  if (const absl::StatusOr<std::string> old = files.ReadAll(path); old.ok()) {
    if (!IsReportPage(*old)) {
      return Error(absl::StatusCode::kAlreadyExists,
                   "%s is not a job's, so it stays and this job leaves no report", path);
    }
    if (!has_ended) return files.Remove(path);  // It tells of an end that no longer is one.
  } else if (!absl::IsNotFound(old.status())) {
    return old.status();
  }
  return has_ended ? files.Replace(path, ReportPage(summary)) : absl::OkStatus();
}

}  // namespace shoal

#include "master/dashboard/tensorboard_log.h"

#include <algorithm>
#include <vector>

#include "absl/strings/numbers.h"
#include "lib/base/status.h"
#include "lib/spec/job_status.h"
#include "master/dashboard/event_file.h"

namespace shoal {
namespace {

constexpr const char* kPrefix = "events.out.tfevents.";
constexpr absl::Duration kBetweenFiles = absl::Seconds(10);
constexpr int kGrowthDivisor = 20;

// TensorBoard reads files in the order of their names.
std::string FileName(int64_t from, int64_t to) {
  return absl::StrFormat("%s%012d-%012d", kPrefix, from, to);
}

// Nothing for a file of somebody else's.
std::optional<int64_t> EndOf(const std::string& name) {
  const size_t dash = name.find('-');
  const size_t dot = name.rfind('.');
  int64_t from = 0;
  int64_t to = 0;
  const bool is_ours = absl::SimpleAtoi(name.substr(dot + 1, dash - dot - 1), &from) &&
                       absl::SimpleAtoi(name.substr(dash + 1), &to) && name == FileName(from, to);
  return is_ours ? std::optional(to) : std::nullopt;
}

// The last version is left open unless the job has finished, since it may yet be evaluated.
int64_t SettledBelow(const pb::JobStatus& status) {
  if (HasFinalModel(status)) return status.model_version() + 1;
  return HasEnded(status) ? status.model_version() : status.checkpoint().model_version();
}

}  // namespace

absl::Status TensorBoardLog::Update(const JobSummary& summary, absl::Time now) {
  // A job that resumes, falls back or starts afresh trains the later versions again.
  const int64_t limit = summary.status.checkpoint().model_version() + 1;
  if (!end_ || *end_ > limit) {
    SHOAL_ASSIGN_OR_RETURN(end_, CutBackTo(limit));
  }
  const int64_t from = *end_;
  const int64_t to = SettledBelow(summary.status);
  const bool is_due = now >= not_before_ && to - from >= from / kGrowthDivisor;
  if (to <= from || !(is_due || HasEnded(summary.status))) return absl::OkStatus();
  not_before_ = now + kBetweenFiles;
  end_.reset();  // A write that fails may still have left its file.
  SHOAL_RETURN_IF_ERROR(
      files_.Replace(JoinPath(folder_, FileName(from, to)), EventFile(summary, from, to, now)));
  end_ = to;
  return absl::OkStatus();
}

absl::StatusOr<int64_t> TensorBoardLog::CutBackTo(int64_t limit) {
  const absl::StatusOr<std::vector<std::string>> names = files_.List(folder_);
  if (absl::IsNotFound(names.status())) return 0;
  SHOAL_RETURN_IF_ERROR(names.status());
  int64_t end = 0;
  for (const std::string& name : *names) {
    // TensorBoard would read a draft that a killed master left, too.
    const size_t draft_mark = name.find(FileSystem::kUnpublishedMark);
    const std::optional<int64_t> to = EndOf(name.substr(0, draft_mark));
    if (!to) continue;
    if (*to > limit || draft_mark != std::string::npos) {
      SHOAL_RETURN_IF_ERROR(files_.Remove(JoinPath(folder_, name)));
    } else {
      end = std::max(end, *to);
    }
  }
  return end;
}

}  // namespace shoal

#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include "absl/strings/str_format.h"
#include "lib/base/clock.h"
#include "lib/base/log_format.h"
#include "lib/base/text.h"
#include "lib/model/metrics.h"
#include "lib/spec/job_status.h"

namespace shoal::cli {
namespace {

constexpr absl::Duration kBetweenLogLines = absl::Seconds(5);

std::string TimeLeft(const pb::JobStatus::Records& records) {
  const int64_t left = records.total() - records.trained() - records.skipped();
  const int64_t seconds = (left + records.per_second() - 1) / records.per_second();
  if (seconds < 60) return absl::StrFormat("%ds", seconds);
  if (seconds < 3600) return absl::StrFormat("%dm%02ds", seconds / 60, seconds % 60);
  return absl::StrFormat("%dh%02dm", seconds / 3600, seconds / 60 % 60);
}

std::string DescribeLag(const pb::StreamStatus& stream) {
  return absl::StrFormat("%s (%.1f s)", WithCommas(stream.lag_records()), stream.lag_seconds());
}

std::string DescribeWindow(const pb::StreamStatus& stream) {
  pb::Evaluation scored;
  *scored.mutable_metrics() = stream.metrics();
  *scored.mutable_heads() = stream.heads();
  return absl::StrFormat("%s (the last %s)", Describe(scored),
                         Counted(stream.window_records(), "record"));
}

std::string DescribeCheckpoint(const pb::JobStatus::Checkpoint& checkpoint) {
  return absl::StrFormat("number %d, version %d, %s", checkpoint.number(),
                         checkpoint.model_version(), Printable(checkpoint.time()));
}

std::string DescribeCopies(const pb::JobStatus::Copies& copies) {
  if (copies.single() == 0) return absl::StrFormat("%d of each partition", copies.desired());
  return absl::StrFormat("only 1 of %s, with %d more being made",
                         Counted(copies.single(), "partition"), copies.coming());
}

std::string DescribeGroup(const pb::JobStatus::Group& group) {
  std::string text = absl::StrFormat("%d of %d", group.replicas(), group.desired());
  if (group.has_autoscale()) {
    absl::StrAppendFormat(&text, ", autoscaled from %d to %d", group.autoscale().min_replicas(),
                          group.autoscale().max_replicas());
  }
  for (const pb::JobStatus::Member& member : group.members()) {
    absl::StrAppendFormat(&text, "\n  %-10s %s, pid %d", Printable(member.id()),
                          pb::JobStatus::Member::State_Name(member.state()), member.pid());
    if (!member.has_partitions()) continue;
    absl::StrAppendFormat(&text, ", %s, %s, %d MiB", Counted(member.partitions(), "partition"),
                          Counted(member.rows(), "row"), member.memory_bytes() >> 20);
  }
  return text;
}

size_t TerminalWidth() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 100;
}

}  // namespace

std::string ProgressLine(const pb::JobStatus& status) {
  const pb::JobStatus::Records& records = status.records();
  std::string line;
  if (status.has_stream()) {
    line = absl::StrFormat("%s  lag %s  ", Counted(records.trained(), "record"),
                           DescribeLag(status.stream()));
  } else if (records.total() > 0) {
    line = absl::StrFormat("epoch %d/%d  %d%%  ", status.epoch(), status.epochs(),
                           100 * (records.trained() + records.skipped()) / records.total());
  }
  const bool moving = status.activity() == "training" && records.per_second() > 0;
  line += moving ? WithCommas(records.per_second()) + " records/s" : Printable(status.activity());
  if (records.total() == 0 && status.model_version() > 0)
    absl::StrAppendFormat(&line, "  version %d", status.model_version());
  if (status.has_loss()) absl::StrAppendFormat(&line, "  loss %.4g", status.loss());
  if (status.stream().metrics().has_auc())
    absl::StrAppendFormat(&line, "  auc %.4f", status.stream().metrics().auc());
  if (moving && !status.has_stream()) absl::StrAppendFormat(&line, "  %s left", TimeLeft(records));
  absl::StrAppendFormat(&line, "  %s, %d ps", Counted(status.workers().replicas(), "worker"),
                        status.ps().replicas());
  return status.message().empty() ? line : line + "  " + Printable(status.message());
}

std::string Summary(const pb::JobStatus& status) {
  std::string text;
  const auto add = [&](const std::string& label, const std::string& value) {
    absl::StrAppendFormat(&text, "%-12s %s\n", label, value);
  };
  const std::string& detail = status.has_reason() ? status.reason() : status.activity();
  add("job", Printable(status.name()));
  add("phase", pb::JobStatus::Phase_Name(status.phase()) +
                   (detail.empty() ? "" : " (" + Printable(detail) + ")"));
  if (!status.message().empty()) add("message", PrintableLines(status.message(), "    "));
  const pb::JobStatus::Records& records = status.records();
  const bool has_tasks = records.total() > 0 || status.model_version() == 0;
  add("progress",
      status.has_stream()
          ? absl::StrFormat("%s, version %d, lag %s", Counted(records.trained(), "record"),
                            status.model_version(), DescribeLag(status.stream()))
      : !has_tasks ? absl::StrFormat("version %d", status.model_version())
                   : absl::StrFormat("epoch %d of %d, %s of %s, version %d", status.epoch(),
                                     status.epochs(), WithCommas(records.trained()),
                                     Counted(records.total(), "record"), status.model_version()));
  if (records.per_second() > 0) add("rate", WithCommas(records.per_second()) + " records/s");
  if (status.has_loss()) add("loss", absl::StrFormat("%.6g", status.loss()));
  if (has_tasks)
    add("gradients", absl::StrFormat("%s accepted, %s stale, %s duplicate",
                                     WithCommas(status.gradients().accepted()),
                                     WithCommas(status.gradients().stale()),
                                     WithCommas(status.gradients().duplicate())));
  if (!status.evaluations().empty()) {
    // Of the model that is kept.
    const auto& all = status.evaluations();
    const auto best =
        std::ranges::find(all, status.best_model_version(), &pb::Evaluation::model_version);
    const pb::Evaluation& last = best != all.end() ? *best : *all.rbegin();
    add("evaluation", absl::StrFormat("%s (epoch %d, %s)", Describe(last), last.epoch(),
                                      Counted(last.records(), "record")));
  }
  if (status.stream().has_metrics()) add("metrics", DescribeWindow(status.stream()));
  if (status.has_checkpoint()) add("checkpoint", DescribeCheckpoint(status.checkpoint()));
  if (status.stream().has_published())
    add("published", DescribeCheckpoint(status.stream().published()));
  if (!HasEnded(status)) {
    add("master", absl::StrFormat("pid %d, %s", status.master().pid(),
                                  Counted(status.master().restarts(), "restart")));
    add("workers", DescribeGroup(status.workers()));
    add("ps", DescribeGroup(status.ps()));
    if (status.has_copies()) add("copies", DescribeCopies(status.copies()));
    if (status.has_model_servers()) add("servers", DescribeGroup(status.model_servers()));
  }
  return text;
}

ProgressDisplay::ProgressDisplay()
    : on_terminal_(isatty(STDERR_FILENO) != 0 && !LogsAreJson()),
      next_line_(Now() + absl::Seconds(1)) {}

ProgressDisplay::~ProgressDisplay() {
  if (on_terminal_) absl::FPrintF(stderr, "\r\033[K");
}

void ProgressDisplay::Show(const pb::JobStatus& status) {
  if (HasEnded(status)) return;
  if (on_terminal_) {
    absl::FPrintF(stderr, "\r%s\033[K", ProgressLine(status).substr(0, TerminalWidth() - 1));
  } else if (Now() >= next_line_) {
    next_line_ = Now() + kBetweenLogLines;
    LogInfo("%s", ProgressLine(status));
  }
}

}  // namespace shoal::cli

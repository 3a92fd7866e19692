#include "cli/commands.h"
#include "cli/manifest.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/pretrained.h"
#include "lib/checkpoint/warm_start.h"
#include "lib/data/sources/batch_stream.h"
#include "lib/data/sources/file_list.h"
#include "lib/stream/ingester.h"
#include "lib/stream/source.h"

namespace shoal::cli {
namespace {

constexpr int64_t kRecordsChecked = 1000;

// Returns how many records it has checked, and adds the bad ones to `bad`.
absl::StatusOr<int64_t> CheckOpening(const pb::DataFile& listed, const pb::JobSpec& spec,
                                     int64_t& bad) {
  const Features features(spec);
  SHOAL_ASSIGN_OR_RETURN(const auto file, AnyFileSystem().Open(listed.path()));
  SHOAL_ASSIGN_OR_RETURN(BatchStream stream,
                         BatchStream::Open(*file, {listed.path(), features, LabelsOf(listed)}));
  int64_t checked = 0;
  while (checked < kRecordsChecked) {
    SHOAL_ASSIGN_OR_RETURN(const bool more, stream.Next(kRecordsChecked - checked));
    if (!more) break;
    SHOAL_RETURN_IF_ERROR(stream.CountBad(bad));
    checked += static_cast<int64_t>(stream.batch().size());
  }
  stream.LogWarnings();
  return checked;
}

// It does not run the model, which may need what only its workers have.
absl::Status CheckEntryFile(const std::string& entry_point) {
  const std::string source = entry_point.substr(0, entry_point.rfind(':'));
  if (!source.ends_with(".py")) return absl::OkStatus();
  return Within("spec.model.torch.entrypoint", AnyFileSystem().Open(source).status());
}

// Reads the first portion that the job would, and writes nothing.
absl::Status CheckStreamData(const std::string& manifest, pb::Job job) {
  job.mutable_spec()->mutable_data()->mutable_stream()->set_settle_seconds(0);
  const std::unique_ptr<Source> source =
      Source::For(job, Output(AnyFileSystem(), job.spec().output()));
  Poll poll{.most_portions = 1, .tells_monitors = false};
  SHOAL_ASSIGN_OR_RETURN(Polled polled, source->Next(poll, Now()));
  if (polled.position) {
    poll.position = *polled.position;
    SHOAL_ASSIGN_OR_RETURN(polled, source->Next(poll, Now()));
  }
  if (polled.portions.empty()) {
    return Print(absl::StrFormat("%s is valid, but its stream has no records to check%s%s\n",
                                 Printable(manifest), polled.obstacle.empty() ? "" : ": ",
                                 Printable(polled.obstacle)));
  }
  pb::Assignment::Ingest task;
  *task.mutable_source() = polled.portions.front().source;
  task.set_surveys(true);
  SHOAL_ASSIGN_OR_RETURN(
      const pb::Ingested ingested,
      Ingester(AnyFileSystem(), job.spec()).Ingest(task, 0, [] { return true; }));
  const pb::FileIndex& index = ingested.index();
  if (index.bad_records() > 0)
    SHOAL_RETURN_IF_ERROR(
        CheckBadRecords(index.bad_records(), job.spec().data(), index.first_flaws(0)));
  for (const pb::AbsentColumn& column : index.absent_columns())
    LogWarning("%s", DescribeAbsence(Describe(task.source()), column));
  return Print(
      absl::StrFormat("%s is valid, and so are the first records of its stream (%s in %s)\n",
                      Printable(manifest), WithCommas(index.records()), Describe(task.source())));
}

absl::Status CheckData(const std::string& manifest, const pb::Job& job) {
  const pb::JobSpec& spec = job.spec();
  SHOAL_RETURN_IF_ERROR(EnterFolderOf(manifest));
  SHOAL_RETURN_IF_ERROR(CheckEntryFile(spec.model().torch_spec().entrypoint()));
  if (spec.training().has_warm_start())
    SHOAL_RETURN_IF_ERROR(WarmStart::Find(AnyFileSystem(), spec).status());
  SHOAL_RETURN_IF_ERROR(CheckPretrained(AnyFileSystem(), spec));
  if (IsStream(spec)) return CheckStreamData(manifest, job);
  SHOAL_ASSIGN_OR_RETURN(const auto files, ListDataFiles(AnyFileSystem(), spec.data()));
  int64_t train = 0;
  int64_t eval = 0;
  int64_t bad = 0;
  for (const pb::DataFile& file : files) {
    SHOAL_ASSIGN_OR_RETURN(const int64_t checked, CheckOpening(file, spec, bad));
    (file.for_evaluation() ? eval : train) += checked;
  }
  if (train == 0 || (eval == 0 && !spec.data().eval().empty())) {
    return Invalid("spec.data.%s: the files hold no records", train == 0 ? "train" : "eval");
  }
  return Print(absl::StrFormat("%s is valid, and so are the first records of its data (%s in %s)\n",
                               Printable(manifest), WithCommas(train + eval),
                               Counted(std::ssize(files), "file")));
}

}  // namespace

Exit Validate::Execute() const {
  const absl::StatusOr<pb::Job> job = LoadManifest(manifest);
  if (!job.ok()) return Finish(job.status(), Exit::kBadUsage);
  return Finish(no_data || !job->spec().has_data() ? Print(Printable(manifest) + " is valid\n")
                                                   : CheckData(manifest, *job));
}

}  // namespace shoal::cli

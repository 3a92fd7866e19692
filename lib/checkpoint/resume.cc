#include "lib/checkpoint/resume.h"

#include <algorithm>

#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/pretrained.h"
#include "lib/checkpoint/rollback.h"
#include "lib/data/sources/batch_stream.h"
#include "lib/data/sources/file_list.h"
#include "lib/data/sources/file_parts.h"
#include "lib/data/sources/same_data.h"
#include "lib/model/settings.h"
#include "lib/spec/epoch_shape.h"
#include "lib/spec/job_status.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

using Difference = std::optional<std::string>;

absl::Status NoneLeft(const Output& output, const std::string& damage) {
  return Error(absl::StatusCode::kDataLoss,
               "%s, and no earlier checkpoint is intact; restore %s from a backup, or choose "
               "another output to start afresh",
               damage, output.folder());
}

// Reads all of the job's files as `spec` says. Bad records are left for the index to count.
absl::Status CheckReadable(FileSystem& files, const pb::CommitRecord& stored,
                           const pb::JobSpec& spec) {
  const Features features(spec);
  for (const pb::DataFile& listed : stored.files()) {
    if (!IsFirstPart(listed)) continue;
    SHOAL_ASSIGN_OR_RETURN(const auto file, files.Open(listed.path()));
    SHOAL_ASSIGN_OR_RETURN(BatchStream stream,
                           BatchStream::Open(*file, {listed.path(), features, LabelsOf(listed)}));
    stream.SkipKeys();
    for (bool more = true; more;) {
      SHOAL_ASSIGN_OR_RETURN(more, stream.Next());
    }
  }
  return absl::OkStatus();
}

// If there is none, the files of `stored` get their present paths and times.
absl::StatusOr<Difference> JobDifference(FileSystem& files, pb::CommitRecord& stored,
                                         const pb::JobSpec& wanted, Occasion occasion) {
  if (Difference difference = ModelDifference(stored.job().spec(), wanted)) return difference;
  if (IsStream(wanted)) return std::nullopt;
  for (const pb::Snapshot& snapshot : stored.checkpoint().snapshots()) {
    const EpochShape shape(stored.blueprint().shape());
    if (snapshot.version() > shape.VersionAfter(wanted.training().epochs())) {
      return absl::StrFormat("spec.training.epochs is %d, but it has trained into epoch %d",
                             wanted.training().epochs(),
                             DivideUp(snapshot.version(), shape.VersionAfter(1)));
    }
  }
  return DataDifference(files, stored.job().spec().data(), wanted.data(),
                        occasion == Occasion::kStart ? Scrutiny::kThorough : Scrutiny::kQuick,
                        *stored.mutable_files());
}

std::string FellBack(const std::string& damage, const pb::CommitRecord& to) {
  return absl::StrFormat("%s; falling back to checkpoint %d, at version %d", damage,
                         to.checkpoint().number(), to.checkpoint().version());
}

// Damage that shows without reading snapshots: in the commit records, or as a commit record that is
// gone.
Difference NewestIsLost(const Output& output, const Output::Contents& contents) {
  if (!contents.damage.empty()) return MessageOf(contents.damage.front());
  if (contents.commit_records.empty() && contents.has_snapshots) {
    return output.folder() + " has snapshots, but their commit records are missing";
  }
  const int64_t last = output.ReadStatus().value_or(pb::JobStatus()).checkpoint().number();
  const int64_t found =
      contents.commit_records.empty() ? 0 : contents.commit_records.front().checkpoint().number();
  if (last <= found) return std::nullopt;
  return absl::StrFormat("the commit record of checkpoint %d is missing from %s", last,
                         output.folder());
}

// So that a job which its model's code has failed can be mended. One that had finished keeps its
// source, even when it is given more epochs.
bool RereadsSource(const pb::CommitRecord& stored, const pb::CommitRecord& resumed) {
  return IsTorch(resumed.job().spec()) && !IsFinished(resumed) &&
         (!IsFinished(stored) || stored.has_stream() ||
          stored.blueprint().layout().source().empty());
}

void DefaultValueRules(int rules, pb::Job& job) {
  if (job.spec().has_data() && !job.spec().data().has_value_rules() && rules > 0)
    job.mutable_spec()->mutable_data()->set_value_rules(rules);
}

// Goes on from `stored` if it is the same job.
absl::StatusOr<bool> Adopt(const Output& output, pb::CommitRecord stored, pb::Job job,
                           Occasion occasion, ResumePoint& point) {
  pb::PsSpec& ps = *job.mutable_spec()->mutable_ps();
  if (!ps.has_partitions()) ps.set_partitions(stored.job().spec().ps().partitions());
  DefaultValueRules(stored.job().spec().data().value_rules(), job);
  SHOAL_ASSIGN_OR_RETURN(const Difference difference,
                         JobDifference(output.files(), stored, job.spec(), occasion));
  if (difference && stored.has_checkpoint()) {
    return Error(absl::StatusCode::kAlreadyExists,
                 "%s holds another job: %s. Undo that to resume it, or choose another output",
                 output.folder(), *difference);
  }
  // A program may have changed, and with it the layout.
  if (difference ||
      (IsUsersModel(job.spec()) && occasion == Occasion::kStart && !stored.has_checkpoint()))
    return false;
  point.commit_record = stored;
  if (StandardEncoding(stored.job().spec().data().encoding()) !=
      StandardEncoding(job.spec().data().encoding())) {
    // Once it is stored it cannot change again, so a wrong one must not get that far.
    if (stored.has_checkpoint())
      SHOAL_RETURN_IF_ERROR(CheckReadable(output.files(), stored, job.spec()));
    // The index has tasks read UTF-8 files in place, and any other from a copy.
    point.commit_record.clear_index();
  }
  *point.commit_record.mutable_job() = std::move(job);
  if (occasion == Occasion::kStart && stored.has_stream())
    point.commit_record.mutable_stream()->set_is_caught_up(false);
  if (occasion == Occasion::kStart)
    point.commit_record.set_rereads_source(RereadsSource(stored, point.commit_record));
  return true;
}

absl::Status StartAfresh(FileSystem& files, const pb::Job& job, pb::CommitRecord& commit_record) {
  *commit_record.mutable_job() = job;
  commit_record.mutable_job()->mutable_spec()->mutable_ps()->set_partitions(
      PartitionsFor(job.spec().ps()));
  SHOAL_ASSIGN_OR_RETURN(const auto listed, ListDataFiles(files, job.spec().data()));
  SHOAL_RETURN_IF_ERROR(CheckPretrained(files, commit_record.job().spec()));
  commit_record.mutable_files()->Add(listed.begin(), listed.end());
  return absl::OkStatus();
}

// Gives a stream the portions that it has dropped since `earlier`. False if some are in neither.
bool RegainPortions(const pb::CommitRecord& earlier, pb::StreamState& stream) {
  const int64_t first_held =
      stream.portions().empty() ? stream.next_split() : stream.portions(0).cut().first_split();
  if (earlier.stream().next_split() < first_held) return false;
  google::protobuf::RepeatedPtrField<pb::Portion> all;
  for (const pb::Portion& portion : earlier.stream().portions()) {
    if (portion.cut().first_split() < first_held) *all.Add() = portion;
  }
  all.MergeFrom(stream.portions());
  stream.mutable_portions()->Swap(&all);
  return true;
}

// The ps find damage as they restore, but a finished job restores nothing.
absl::Status EnsureFinalModelIsIntact(const Output& output, StartingState& start) {
  if (!IsFinished(start.commit_record)) return absl::OkStatus();
  absl::Status verified = output.Verify(FinalModelOf(start.commit_record));
  if (!absl::IsDataLoss(verified)) return verified;
  SHOAL_ASSIGN_OR_RETURN(start.commit_record,
                         FallBack(output, start.commit_record, MessageOf(verified)));
  start.warnings.push_back(FellBack(MessageOf(verified), start.commit_record));
  return absl::OkStatus();
}

absl::Status LoadIndex(const Output& output, StartingState& start) {
  if (!start.commit_record.has_index()) return absl::OkStatus();
  SHOAL_ASSIGN_OR_RETURN(const bool has_copies, output.HasCopies(start.commit_record));
  if (!has_copies && !IsFinished(start.commit_record)) {
    start.commit_record.clear_index();
    return absl::OkStatus();
  }
  absl::StatusOr<pb::DataIndex> index = output.ReadIndex(start.commit_record.index());
  if (const pb::CommitRecord& stored = start.commit_record; index.ok() && stored.has_catalog()) {
    const absl::StatusOr<Catalog> catalog = output.ReadCatalog(
        stored.catalog(), SettingsOf(stored.job().spec(), stored.blueprint().statistics()));
    if (!catalog.ok()) index = catalog.status();
  }
  if (absl::IsDataLoss(index.status())) {
    start.warnings.push_back(MessageOf(index.status()) + "; indexing the data again");
    start.commit_record.clear_index();
    return absl::OkStatus();
  }
  SHOAL_ASSIGN_OR_RETURN(start.index, std::move(index));
  // The files may have been moved or touched since.
  for (int i = 0; i < std::min(start.index->files_size(), start.commit_record.files_size()); ++i)
    *start.index->mutable_files(i)->mutable_file() = start.commit_record.files(i);
  return absl::OkStatus();
}

absl::Status LoadEvaluations(const Output& output, StartingState& start) {
  if (!start.commit_record.has_earlier_evaluations()) return absl::OkStatus();
  absl::StatusOr<pb::EvaluationList> list =
      output.ReadEvaluations(start.commit_record.earlier_evaluations());
  if (absl::IsDataLoss(list.status())) {
    start.warnings.push_back(MessageOf(list.status()) + "; the status lacks the first evaluations");
    start.commit_record.clear_earlier_evaluations();
    return absl::OkStatus();
  }
  SHOAL_ASSIGN_OR_RETURN(start.earlier_evaluations, std::move(list));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ResumePoint> FindResumePoint(const Output& output, pb::Job job, Occasion occasion) {
  SHOAL_ASSIGN_OR_RETURN(const Output::Contents contents, output.Read());
  // Every master has an incarnation. Python's `save()` writes a model without its job's state.
  if (!contents.commit_records.empty() && contents.commit_records.front().incarnation() == 0) {
    return Error(absl::StatusCode::kAlreadyExists,
                 "%s holds a saved model, and no job to resume; choose another output, and to "
                 "train on, name this one in spec.training.warmStart.from",
                 output.folder());
  }
  ResumePoint point;
  if (const Difference lost = NewestIsLost(output, contents)) {
    if (contents.commit_records.empty() || !contents.commit_records.front().has_checkpoint()) {
      return NoneLeft(output, *lost);
    }
    point.warnings.push_back(FellBack(*lost, contents.commit_records.front()));
  }
  if (contents.commit_records.empty() || !contents.commit_records.front().has_checkpoint()) {
    if (job.spec().training().has_warm_start()) {
      SHOAL_ASSIGN_OR_RETURN(point.warm_start, WarmStart::Find(output.files(), job.spec()));
      DefaultValueRules(point.warm_start->value_rules(), job);
    }
    DefaultValueRules(static_cast<int>(ValueRules::kLatest), job);
  }
  bool adopted = false;
  if (!contents.commit_records.empty()) {
    SHOAL_ASSIGN_OR_RETURN(adopted,
                           Adopt(output, contents.commit_records.front(), job, occasion, point));
  }
  if (!adopted) SHOAL_RETURN_IF_ERROR(StartAfresh(output.files(), job, point.commit_record));
  point.commit_record.set_number(contents.highest_number + 1);
  return point;
}

absl::StatusOr<StartingState> TakeOver(const Output& output, const pb::Job& job, Occasion occasion,
                                       uint64_t job_id, const std::string& isa, uint64_t run_id) {
  constexpr int kMostRaces = 100;
  absl::Status committed;
  for (int race = 0; race < kMostRaces; ++race) {
    StartingState start;
    SHOAL_ASSIGN_OR_RETURN(static_cast<ResumePoint&>(start),
                           FindResumePoint(output, job, occasion));
    pb::CommitRecord& commit_record = start.commit_record;
    start.may_have_ps = occasion == Occasion::kMasterRestart;
    const absl::StatusOr<pb::JobStatus> last = output.ReadStatus();
    start.follows_a_failure = last.ok() ? !HasEnded(*last) : start.may_have_ps;
    if (commit_record.job_id() == 0) {
      commit_record.set_job_id(job_id);
      if (IsSync(job.spec())) commit_record.set_isa(isa);
    }
    commit_record.set_incarnation(commit_record.number());
    commit_record.set_run_id(run_id);
    // The lost commit record may have cut splits, whose numbers will now go to other records.
    if (!start.warnings.empty() && commit_record.has_stream())
      BeginEra(SerialSource(commit_record.incarnation()).Next(), commit_record);
    SHOAL_RETURN_IF_ERROR(EnsureFinalModelIsIntact(output, start));
    SHOAL_RETURN_IF_ERROR(LoadIndex(output, start));
    SHOAL_RETURN_IF_ERROR(LoadEvaluations(output, start));
    committed = output.Commit(commit_record);
    if (committed.ok()) return start;
    if (!absl::IsAborted(committed)) break;
  }
  return committed;
}

absl::StatusOr<pb::CommitRecord> FallBack(const Output& output, pb::CommitRecord current,
                                          const std::string& damage) {
  SHOAL_ASSIGN_OR_RETURN(const Output::Contents contents, output.Read());
  // What a newer master has tidied away is no damage.
  if (!contents.commit_records.empty() &&
      contents.commit_records.front().incarnation() > current.incarnation())
    return output.Overtaken();
  for (const pb::CommitRecord& earlier : contents.commit_records) {
    if (!earlier.has_checkpoint() || earlier.checkpoint().number() >= current.checkpoint().number())
      continue;
    // A later era is that of this very step, if its commit only seemed to fail.
    if (current.has_stream() && (earlier.checkpoint().era() < current.checkpoint().era() ||
                                 !RegainPortions(earlier, *current.mutable_stream())))
      break;
    // Giving up a checkpoint deletes it, so make sure first that there is something to gain.
    absl::Status verified = output.Verify(earlier.checkpoint());
    if (verified.ok()) verified = output.Verify(earlier.best());
    if (absl::IsDataLoss(verified)) continue;
    SHOAL_RETURN_IF_ERROR(verified);
    *current.mutable_checkpoint() = earlier.checkpoint();
    current.mutable_checkpoint()->set_era(current.number());
    if (current.has_stream()) {
      *current.mutable_id_files() = earlier.id_files();
      current.mutable_stream()->set_is_caught_up(false);
      *current.mutable_stream()->mutable_shown() = earlier.stream().shown();
      *current.mutable_stream()->mutable_gate() = earlier.stream().gate();
    }
    current.set_epochs_done(earlier.epochs_done());
    current.set_version_done(earlier.version_done());
    *current.mutable_evaluations() = earlier.evaluations();
    current.set_best_from_version(earlier.best_from_version());
    *current.mutable_plateau() = earlier.plateau();
    current.clear_best();
    if (earlier.has_best()) *current.mutable_best() = earlier.best();
    *current.mutable_best_source() = earlier.best_source();
    if (earlier.has_best() && earlier.best_source().empty())
      *current.mutable_best_source() = earlier.blueprint().layout().source();
    return current;
  }
  return NoneLeft(output, damage);
}

std::string ReasonFor(const absl::Status& error) {
  if (WarmStart::Blames(error)) return "BadWarmStart";
  switch (error.code()) {
    case absl::StatusCode::kAlreadyExists: return "OutputConflict";
    case absl::StatusCode::kDataLoss: return "CheckpointDamaged";
    case absl::StatusCode::kUnimplemented: return "FormatTooNew";
    case absl::StatusCode::kNotFound:
    case absl::StatusCode::kInvalidArgument: return "BadData";
    default: return "StorageError";
  }
}

}  // namespace shoal

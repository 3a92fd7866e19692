#include "master/workload/epochs/preparation.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/pretrained.h"
#include "lib/data/sources/file_parts.h"
#include "lib/model/calling.h"
#include "lib/model/settings.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

// Returns the files that are new or changed. One that has only moved is neither.
std::vector<std::string> ChangedFiles(const pb::ModelLayout& before, const pb::ModelLayout& after) {
  std::vector<std::string> changed;
  for (const pb::SourceFile& file : after.source()) {
    const auto old = std::ranges::find(before.source(), file.module(), &pb::SourceFile::module);
    if (old == before.source().end() || old->text() != file.text())
      changed.push_back(Quoted(file.path()));
  }
  return changed;
}

}  // namespace

Preparation::Preparation(JobState& job, Committer& committer, StartingState start, absl::Time now)
    : job_(job), committer_(committer), warm_start_(std::move(start.warm_start)) {
  if (start.index) AdoptIndex(*std::move(start.index), now);
}

void Preparation::Advance() {
  if (stage() != nullptr) return;
  if (!plan_) {
    indexing_ = std::make_unique<IndexingStage>(job_.committed, job_.serials);
  } else if (job_.committed.has_index()) {  // Only the source is left to be read.
    declaring_ =
        std::make_unique<DeclaringStage>(job_.committed.blueprint().statistics(), job_.serials);
  }
}

Stage* Preparation::stage() const {
  if (indexing_) return indexing_.get();
  if (listing_) return listing_.get();
  return declaring_.get();
}

void Preparation::Persist(absl::Time now) {
  if (indexing_ && indexing_->finished()) {
    pb::DataIndex index = std::exchange(indexing_, nullptr)->TakeIndex();
    for (const std::string& warning : WarningsOf(index))
      job_.events.Add(now, pb::Event::Warning, "%s", warning);
    AdoptIndex(std::move(index), now);
  }
  if (!plan_ || (declaring_ && !declaring_->finished())) return;
  if (job_.committed.has_index()) return CommitSource(declaring_->layout(), now);
  // A checkpoint's weights were made for the blueprint that it has, so that one stays.
  if (!job_.committed.has_checkpoint() && !blueprint_) {
    const absl::Status made = MakeBlueprint(now);
    if (!made.ok()) return job_.Fail(ReasonFor(made), MessageOf(made), now);
    if (!blueprint_) return;
  }
  if (IsRetrieval(job_.spec()) && !listing_) {
    listing_ = std::make_unique<CatalogStage>(
        *plan_, job_.spec(), blueprint_.value_or(job_.committed.blueprint()).statistics(),
        job_.serials);
  }
  if (!listing_ || listing_->finished()) CommitIndex();
}

void Preparation::AdoptIndex(pb::DataIndex index, absl::Time now) {
  absl::StatusOr<std::unique_ptr<const TaskPlan>> plan =
      TaskPlan::Create(job_.spec(), std::move(index));
  if (!plan.ok()) return job_.Fail("BadData", MessageOf(plan.status()), now);
  plan_ = *std::move(plan);
  job_.stats.LimitWindow(DivideUp(plan_->train_records(), 2));
  if (IsSync(job_.spec()) && job_.replicas().workers() > plan_->shape().lanes()) {
    job_.events.Add(now, pb::Event::Warning,
                    "only %d of the %d workers will train, since a step has that many batches; "
                    "raise spec.training.batchesPerStep",
                    plan_->shape().lanes(), job_.replicas().workers());
  }
}

// For a user's model, the first call only asks a worker for the layout, and makes no blueprint.
absl::Status Preparation::MakeBlueprint(absl::Time now) {
  pb::Blueprint blueprint;
  SHOAL_ASSIGN_OR_RETURN(
      *blueprint.mutable_statistics(),
      warm_start_ ? warm_start_->CarryOver(plan_->Statistics()) : plan_->Statistics());
  if (declaring_) {
    *blueprint.mutable_layout() = declaring_->layout();
    declaring_.reset();
  } else if (IsUsersModel(job_.spec())) {
    declaring_ = std::make_unique<DeclaringStage>(blueprint.statistics(), job_.serials);
    return absl::OkStatus();
  } else {
    SHOAL_ASSIGN_OR_RETURN(
        *blueprint.mutable_layout(),
        LayoutOf(MakeBuiltInModel, SettingsOf(job_.spec(), blueprint.statistics())));
  }
  *blueprint.mutable_shape() = plan_->shape().ToProto();
  blueprint.set_damps_steps(true);  // It is set in any mode, since WeighsMetrics() goes by it too.
  if (warm_start_) {
    SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> warnings, warm_start_->Fit(blueprint));
    for (const std::string& warning : warnings)
      job_.events.Add(now, pb::Event::Warning, "%s", warning);
  }
  blueprint_ = std::move(blueprint);
  return absl::OkStatus();
}

void Preparation::CommitIndex() {
  Commit& commit = committer_.Begin([this](absl::Time now) {
    job_.events.Add(now, pb::Event::Indexed, "indexed %s: %s to train on",
                    Counted(std::ranges::count_if(job_.committed.files(), IsFirstPart), "file"),
                    Counted(plan_->train_records(), "record"));
    if (listing_) {
      job_.events.Add(now, pb::Event::Indexed, "found %s",
                      Counted(static_cast<int64_t>(listing_->catalog().size()), "candidate"));
      listing_.reset();
    }
    if (warm_start_) {
      job_.events.Add(now, pb::Event::Restored, "%s",
                      warm_start_->Describe(job_.committed.blueprint().statistics()));
    }
  });
  commit.index = &plan_->index();
  if (listing_) commit.catalog = &listing_->catalog();
  commit.notes_folder = IsTorch(job_.spec());
  commit.index_serial = job_.serials.Next();
  commit.record.clear_files();
  for (const pb::FileIndex& file : plan_->index().files()) *commit.record.add_files() = file.file();
  if (!blueprint_) return;
  *commit.record.mutable_blueprint() = *blueprint_;
  commit.writes_first_checkpoint = warm_start_ || HasPretrained(job_.spec());
  if (warm_start_) commit.warm_start = &*warm_start_;
}

void Preparation::CommitSource(const pb::ModelLayout& declared, absl::Time now) {
  constexpr size_t kMostNamed = 5;
  const pb::ModelLayout& stored = job_.committed.blueprint().layout();
  if (const absl::Status same = CheckSameVariables(declared, stored); !same.ok())
    return job_.Fail("ModelError", MessageOf(same), now);
  const std::vector<std::string> changed = ChangedFiles(stored, declared);
  const bool has_changed = !changed.empty() && !stored.source().empty();
  if (has_changed) {
    job_.events.Add(
        now, pb::Event::Warning,
        "the model's source has changed (%s%s); training goes on with the new source from "
        "version %d",
        absl::StrJoin(std::span(changed).first(std::min(changed.size(), kMostNamed)), ", "),
        changed.size() > kMostNamed ? " and more" : "", job_.committed.checkpoint().version());
  }
  Commit& commit = committer_.Begin([this](absl::Time /*then*/) { declaring_.reset(); });
  commit.notes_folder = true;
  pb::CommitRecord& next = commit.record;
  next.clear_rereads_source();
  if (has_changed && next.has_best() && next.best_source().empty())
    *next.mutable_best_source() = stored.source();
  *next.mutable_blueprint()->mutable_layout()->mutable_source() = declared.source();
}

}  // namespace shoal

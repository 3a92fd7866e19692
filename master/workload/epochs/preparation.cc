#include "master/workload/epochs/preparation.h"

#include <algorithm>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/sources/file_parts.h"
#include "lib/spec/spec.h"

namespace shoal {

Preparation::Preparation(JobState& job, Committer& committer, StartingState start, absl::Time now)
    : job_(job), committer_(committer), blueprint_(job, committer, std::move(start.warm_start)) {
  if (start.index) AdoptIndex(*std::move(start.index), now);
}

void Preparation::Advance() {
  if (!plan_ && !indexing_)
    indexing_ = std::make_unique<IndexingStage>(job_.committed, job_.serials);
}

Stage* Preparation::stage() const {
  if (indexing_) return indexing_.get();
  if (listing_) return listing_.get();
  return blueprint_.stage();
}

void Preparation::Persist(absl::Time now) {
  if (indexing_ && indexing_->finished()) {
    pb::DataIndex index = std::exchange(indexing_, nullptr)->TakeIndex();
    for (const std::string& warning : WarningsOf(index))
      job_.events.Add(now, pb::Event::Warning, "%s", warning);
    AdoptIndex(std::move(index), now);
  }
  if (!plan_) return;
  if (job_.committed.has_index()) return blueprint_.RereadSource(now);
  // A checkpoint's weights were made for the blueprint that it has, so that one stays.
  const pb::Blueprint* blueprint =
      job_.committed.has_checkpoint()
          ? &job_.committed.blueprint()
          : blueprint_.Make([this] { return plan_->Statistics(); }, plan_->shape().ToProto(), now);
  if (blueprint == nullptr) return;
  if (IsRetrieval(job_.spec()) && !listing_) {
    listing_ =
        std::make_unique<CatalogStage>(*plan_, job_.spec(), blueprint->statistics(), job_.serials);
  }
  if (!listing_ || listing_->finished()) CommitIndex();
}

void Preparation::AdoptIndex(pb::DataIndex index, absl::Time now) {
  const pb::CommitRecord& committed = job_.committed;
  const bool has_begun = committed.has_index() || committed.has_checkpoint();
  absl::StatusOr<std::unique_ptr<const TaskPlan>> plan = TaskPlan::Create(
      job_.spec(), std::move(index), has_begun ? committed.blueprint().shape() : pb::EpochShape());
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
    blueprint_.OnCommitted(now);
  });
  commit.index = &plan_->index();
  if (listing_) commit.catalog = &listing_->catalog();
  commit.record.clear_files();
  for (const pb::FileIndex& file : plan_->index().files()) *commit.record.add_files() = file.file();
  blueprint_.AddTo(commit);
}

}  // namespace shoal

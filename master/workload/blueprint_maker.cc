#include "master/workload/blueprint_maker.h"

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

// Has one task, which asks a worker for the layout.
class BlueprintMaker::Declaring final : public GatheringStage {
 public:
  Declaring(pb::Statistics statistics, SerialSource& serials)
      : GatheringStage(1, serials), statistics_(std::move(statistics)) {}

  // The stage must have finished.
  const pb::ModelLayout& layout() const { return layout_; }

 private:
  void Describe(int64_t /*task*/, pb::Assignment& assignment) const override {
    *assignment.mutable_declare() = statistics_;
  }
  void OnResult(int64_t /*task*/, const pb::TaskResult& result) override {
    layout_ = result.layout();
  }

  const pb::Statistics statistics_;
  pb::ModelLayout layout_;
};

BlueprintMaker::BlueprintMaker(JobState& job, Committer& committer,
                               std::optional<WarmStart> warm_start)
    : job_(job), committer_(committer), warm_start_(std::move(warm_start)) {}

BlueprintMaker::~BlueprintMaker() = default;

Stage* BlueprintMaker::stage() const { return declaring_.get(); }

const pb::Blueprint* BlueprintMaker::Make(const std::function<pb::Statistics()>& statistics,
                                          const pb::EpochShape& shape, absl::Time now) {
  if (!blueprint_ && (!declaring_ || declaring_->finished())) {
    const absl::Status made = TryToMake(statistics(), shape, now);
    if (!made.ok()) job_.Fail(ReasonFor(made), MessageOf(made), now);
  }
  return blueprint_ ? &*blueprint_ : nullptr;
}

// For a user's model, the first call only asks a worker for the layout.
absl::Status BlueprintMaker::TryToMake(pb::Statistics statistics, const pb::EpochShape& shape,
                                       absl::Time now) {
  pb::Blueprint blueprint;
  SHOAL_ASSIGN_OR_RETURN(*blueprint.mutable_statistics(),
                         warm_start_ ? warm_start_->CarryOver(std::move(statistics)) : statistics);
  if (declaring_) {
    *blueprint.mutable_layout() = declaring_->layout();
    declaring_.reset();
  } else if (IsUsersModel(job_.spec())) {
    declaring_ = std::make_unique<Declaring>(blueprint.statistics(), job_.serials);
    return absl::OkStatus();
  } else {
    SHOAL_ASSIGN_OR_RETURN(
        *blueprint.mutable_layout(),
        LayoutOf(MakeBuiltInModel, SettingsOf(job_.spec(), blueprint.statistics())));
  }
  *blueprint.mutable_shape() = shape;
  blueprint.set_damps_steps(true);  // It is set in any mode, since WeighsMetrics() goes by it too.
  if (warm_start_) {
    SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> warnings, warm_start_->Fit(blueprint));
    for (const std::string& warning : warnings)
      job_.events.Add(now, pb::Event::Warning, "%s", warning);
  }
  blueprint_ = std::move(blueprint);
  return absl::OkStatus();
}

void BlueprintMaker::AddTo(Commit& commit) const {
  commit.notes_folder = job_.spec().has_data();
  commit.serial = job_.serials.Next();
  if (!blueprint_) return;
  *commit.record.mutable_blueprint() = *blueprint_;
  commit.writes_first_checkpoint = warm_start_ || HasPretrained(job_.spec());
  if (warm_start_) commit.warm_start = &*warm_start_;
}

void BlueprintMaker::OnCommitted(absl::Time now) {
  if (!warm_start_) return;
  job_.events.Add(now, pb::Event::Restored, "%s",
                  warm_start_->Describe(job_.committed.blueprint().statistics()));
}

void BlueprintMaker::RereadSource(absl::Time now) {
  if (!declaring_)
    declaring_ = std::make_unique<Declaring>(job_.committed.blueprint().statistics(), job_.serials);
  if (!declaring_->finished()) return;
  const pb::ModelLayout& declared = declaring_->layout();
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

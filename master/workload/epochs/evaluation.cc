#include "master/workload/epochs/evaluation.h"

#include "lib/evaluation/score_files.h"
#include "lib/model/settings.h"
#include "master/workload/in_order.h"

namespace shoal {

class Evaluation::Tasks final : public GatheringStage {
 public:
  using Describer = std::function<void(int64_t task, pb::Assignment& assignment)>;

  Tasks(Evaluation& owner, int64_t count, Describer describe)
      : GatheringStage(count, owner.serials_), owner_(owner), describe_(std::move(describe)) {}

  using GatheringStage::queue;

 private:
  void Describe(int64_t task, pb::Assignment& assignment) const override {
    describe_(task, assignment);
  }
  void OnResult(int64_t task, const pb::TaskResult& result) override {
    results_.Add(task, result.evaluation(),
                 [&](const pb::EvaluationResult& next) { owner_.Take(next); });
  }

  Evaluation& owner_;
  const Describer describe_;
  InTaskOrder<pb::EvaluationResult> results_;
};

// Any task for the importances follows those that score the records.
Evaluation::Evaluation(const TaskPlan& plan, const pb::CommitRecord& commit_record,
                       SerialSource& serials)
    : serials_(serials),
      sums_(commit_record.job().spec(),
            ObjectiveOf(commit_record.job().spec(), commit_record.blueprint().statistics())),
      is_last_stage_(!commit_record.job().spec().evaluation().has_group_by()) {
  const bool explains = commit_record.job().spec().evaluation().importance();
  const auto data_of = [&plan](int64_t task) {
    return task < plan.evaluation_tasks() ? plan.EvaluationTask(task) : plan.EvaluationSample();
  };
  auto scoring = std::make_unique<Tasks>(
      *this, plan.evaluation_tasks() + (explains ? 1 : 0),
      [&plan, data_of, version = commit_record.checkpoint().version()](int64_t task,
                                                                       pb::Assignment& assignment) {
        *assignment.mutable_evaluate()->mutable_data() = data_of(task);
        assignment.mutable_evaluate()->set_version(version);
        assignment.mutable_evaluate()->set_explains(task == plan.evaluation_tasks());
      });
  if (plan.reads_remotely()) scoring->queue().AnnounceUpcoming(data_of);
  // That task takes far longer than the others, and so would always seem overdue.
  if (explains) scoring->queue().NeverDuplicate();
  stage_ = std::move(scoring);
}

Evaluation::~Evaluation() = default;

void Evaluation::Advance() {
  if (is_last_stage_ || !stage_->finished()) return;
  is_last_stage_ = true;
  const std::vector<int> ends = CutIntoRanges(files_);
  stage_ = std::make_unique<Tasks>(
      *this, std::ssize(ends), [this, ends](int64_t task, pb::Assignment& assignment) {
        *assignment.mutable_rank_groups() =
            RangesOf(files_, task == 0 ? 0 : ends[task - 1], ends[task]);
      });
}

void Evaluation::Take(const pb::EvaluationResult& result) {
  sums_.Merge(result);
  if (result.has_scores()) files_.push_back(result.scores());
  importances_.insert(importances_.end(), result.importances().begin(), result.importances().end());
  is_lost_ = is_lost_ || result.lacks_scores();
}

pb::Evaluation Evaluation::Report() const {
  pb::Evaluation evaluation = sums_.Report();
  evaluation.mutable_importances()->Add(importances_.begin(), importances_.end());
  return evaluation;
}

}  // namespace shoal

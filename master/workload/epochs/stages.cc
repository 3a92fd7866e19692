#include "master/workload/epochs/stages.h"

#include <algorithm>

#include "lib/data/sources/file_parts.h"

namespace shoal {
namespace {

pb::DataIndex PartsToIndex(const pb::CommitRecord& commit_record) {
  pb::DataIndex index;
  for (const pb::DataFile& file : commit_record.files()) {
    for (pb::DataFile& part : CutIntoParts(file))
      *index.add_files()->mutable_file() = std::move(part);
  }
  return index;
}

}  // namespace

IndexingStage::IndexingStage(const pb::CommitRecord& commit_record, SerialSource& serials)
    : IndexingStage(PartsToIndex(commit_record), serials) {}

IndexingStage::IndexingStage(pb::DataIndex parts, SerialSource& serials)
    : GatheringStage(parts.files_size(), serials), index_(std::move(parts)) {
  queue().NeverDuplicate();
}

void IndexingStage::Describe(int64_t task, pb::Assignment& assignment) const {
  *assignment.mutable_index() = index_.files(static_cast<int>(task)).file();
}

void IndexingStage::OnResult(int64_t task, const pb::TaskResult& result) {
  *index_.mutable_files(static_cast<int>(task)) = result.index();
  for (; placed_ < index_.files_size() && queue().IsDone(placed_); ++placed_) {
    if (placed_ == 0) continue;
    const auto verdict = CheckGuess(index_.files(placed_ - 1), *index_.mutable_files(placed_));
    if (verdict.needs_indexing) queue().Reopen(placed_);
    if (!verdict.is_placed) break;
  }
  for (; merged_ < placed_ && queue().IsDone(merged_); ++merged_)
    scales_.TakeFrom(*index_.mutable_files(merged_));
}

// The scales of all files are stored with the first that has records to train on.
pb::DataIndex IndexingStage::TakeIndex() {
  const auto first = std::ranges::find_if(*index_.mutable_files(), [](const pb::FileIndex& file) {
    return !file.file().for_evaluation() && file.records() > 0;
  });
  if (first != index_.mutable_files()->end()) scales_.WriteTo(*first);
  return std::move(index_);
}

EvaluationStage::EvaluationStage(const TaskPlan& plan, const Objective& objective, int64_t version,
                                 SerialSource& serials)
    : GatheringStage(plan.evaluation_tasks(), serials),
      plan_(plan),
      version_(version),
      tally_(objective) {
  if (plan.reads_remotely())
    queue().AnnounceUpcoming([&plan](int64_t task) { return plan.EvaluationTask(task); });
}

void EvaluationStage::Describe(int64_t task, pb::Assignment& assignment) const {
  *assignment.mutable_evaluate()->mutable_data() = plan_.EvaluationTask(task);
  assignment.mutable_evaluate()->set_version(version_);
}

void EvaluationStage::OnResult(int64_t task, const pb::TaskResult& result) {
  unmerged_[task] = result.tally();
  while (const auto next = unmerged_.extract(merged_)) {
    tally_.Merge(next.mapped());
    ++merged_;
  }
}

}  // namespace shoal

#include "master/workload/epochs/stages.h"

#include <algorithm>

namespace shoal {

IndexingStage::IndexingStage(const pb::CommitRecord& commit_record, SerialSource& serials)
    : GatheringStage(commit_record.files_size(), serials) {
  queue().NeverDuplicate();
  for (const pb::DataFile& file : commit_record.files()) *index_.add_files()->mutable_file() = file;
}

void IndexingStage::Describe(int64_t task, pb::Assignment& assignment) const {
  *assignment.mutable_index() = index_.files(static_cast<int>(task)).file();
}

void IndexingStage::OnResult(int64_t task, const pb::TaskResult& result) {
  *index_.mutable_files(static_cast<int>(task)) = result.index();
  for (; merged_ < index_.files_size() && queue().IsDone(merged_); ++merged_)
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

#include "master/workload/epochs/stages.h"

#include <algorithm>

#include "lib/data/sources/file_parts.h"
#include "lib/model/settings.h"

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

CatalogStage::CatalogStage(const TaskPlan& plan, const pb::JobSpec& spec, pb::Statistics statistics,
                           SerialSource& serials)
    : GatheringStage(plan.listing_tasks(), serials),
      plan_(plan),
      statistics_(std::move(statistics)),
      catalog_(SettingsOf(spec, statistics_)) {}

void CatalogStage::Describe(int64_t task, pb::Assignment& assignment) const {
  *assignment.mutable_list_candidates()->mutable_data() = plan_.ListingTask(task);
  *assignment.mutable_list_candidates()->mutable_statistics() = statistics_;
}

void CatalogStage::OnResult(int64_t task, const pb::TaskResult& result) {
  results_.Add(task, result.candidates(),
               [&](const pb::Candidates& more) { catalog_.Merge(more); });
}

}  // namespace shoal

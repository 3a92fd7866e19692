#include "master/checkpoint/evaluation_archive.h"

#include <algorithm>

namespace shoal {
namespace {

constexpr int kArchivedAtOnce = 64;

int CountBelow(const google::protobuf::RepeatedPtrField<pb::Evaluation>& all, int64_t version) {
  return static_cast<int>(
      std::ranges::lower_bound(all, version, {}, &pb::Evaluation::model_version) - all.begin());
}

}  // namespace

void EvaluationArchive::Relieve(Commit& commit, SerialSource& serials) {
  pb::CommitRecord& record = commit.record;
  // Early stopping counts from the best one, and the verdict is on that or on the last.
  const int spare = record.has_best() ? CountBelow(record.evaluations(), record.best().version())
                                      : record.evaluations_size() - 1;
  if (spare >= kArchivedAtOnce) {
    auto longer = std::make_shared<pb::EvaluationList>();
    const auto first = list_->evaluations().begin();
    longer->mutable_evaluations()->Add(first, first + CountBefore(record));
    longer->mutable_evaluations()->Add(record.evaluations().begin(),
                                       record.evaluations().begin() + spare);
    list_ = std::move(longer);
    record.mutable_evaluations()->DeleteSubrange(0, spare);
    record.clear_earlier_evaluations();
  }
  if (size() == 0) return;
  commit.earlier_evaluations = list_;
  commit.evaluations_serial = serials.Next();
}

void EvaluationArchive::Describe(const pb::CommitRecord& committed, int most,
                                 pb::JobStatus& status) const {
  const int archived = CountBefore(committed);
  const int all = archived + committed.evaluations_size();
  for (int i = all - std::clamp(most, 0, all); i < all; ++i) {
    *status.add_evaluations() =
        i < archived ? list_->evaluations(i) : committed.evaluations(i - archived);
  }
}

int EvaluationArchive::CountBefore(const pb::CommitRecord& commit_record) const {
  if (commit_record.evaluations().empty()) return 0;
  return CountBelow(list_->evaluations(), commit_record.evaluations(0).model_version());
}

}  // namespace shoal

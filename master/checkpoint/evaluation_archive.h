#pragma once

#include <memory>

#include "master/checkpoint/commit.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// Keeps a long job's earlier evaluations out of its commit record, which would otherwise cost more
// to write with every epoch. Pure.
class EvaluationArchive {
 public:
  explicit EvaluationArchive(pb::EvaluationList stored)
      : list_(std::make_shared<pb::EvaluationList>(std::move(stored))) {}

  // Takes evaluations out of the commit if it has many, and lets it store the archive.
  void Relieve(Commit& commit, SerialSource& serials);

  // Gives the status the newest `most` of the job's evaluations.
  void Describe(const pb::CommitRecord& committed, int most, pb::JobStatus& status) const;

  int size() const { return list_->evaluations_size(); }

 private:
  // The archive may overlap the commit record, after a commit has failed or the job has fallen
  // back.
  int CountBefore(const pb::CommitRecord& commit_record) const;

  std::shared_ptr<const pb::EvaluationList> list_;
};

}  // namespace shoal

#pragma once

#include <string>
#include <vector>

#include "lib/checkpoint/output.h"

namespace shoal {

// Another job's final model, as the start of this one. It is copied into this job's first
// checkpoint, so afterwards nothing depends on it.
class WarmStart {
 public:
  static absl::StatusOr<WarmStart> Find(FileSystem& files, const pb::JobSpec& spec);

  // Whether an error of these is the source's fault, which no retry will mend.
  static bool Blames(const absl::Status& error);

  // Those by which its ids were made.
  int value_rules() const { return source_.job().spec().data().value_rules(); }

  // See CarryStatistics().
  absl::StatusOr<pb::Statistics> CarryOver(pb::Statistics own) const;

  // Notes how far the optimizers have got, and returns warnings of the variables that do not
  // carry over. An error if a table's rows have another width.
  absl::StatusOr<std::vector<std::string>> Fit(pb::Blueprint& blueprint) const;

  // For an event: which features carry over, given what CarryOver() returned.
  std::string Describe(const pb::Statistics& statistics) const;

  // Adds a file to each of the checkpoint's snapshots.
  absl::Status Write(const Output& output, const pb::CommitRecord& commit_record,
                     pb::Checkpoint& checkpoint) const;

  // Adds a file with those of the source's ids that this job keeps too, and for a stream the
  // source's candidates, if they have the same features.
  absl::Status CarryIds(const Output& output, Serial serial, pb::CommitRecord& commit_record) const;

 private:
  WarmStart(Output output, pb::CommitRecord source, pb::JobSpec spec)
      : output_(std::move(output)), source_(std::move(source)), spec_(std::move(spec)) {}

  void NoteSteps(pb::Variable::Part from, pb::Variable::Part to, pb::Blueprint& blueprint) const;

  Output output_;
  pb::CommitRecord source_;
  pb::JobSpec spec_;
  pb::SparseValues seen_;  // By the source, if the data is sparse.
};

}  // namespace shoal

#pragma once

#include "proto/checkpoint.pb.h"

// Training pauses at milestones, to save the model and evaluate it: at the end of each epoch, at
// each multiple of evalEverySteps, and at maxSteps. All of this follows from a commit record alone.
namespace shoal {

// Versions. These two need a blueprint.
int64_t NextMilestone(const pb::CommitRecord& commit_record);
int64_t LastMilestone(const pb::CommitRecord& commit_record);

// The commit record's checkpoint is at its next milestone, and any evaluation of it has been added.
void PassMilestone(pb::CommitRecord& commit_record);

// The best model's files are gone. Early stopping begins anew, with the commit record's checkpoint.
void ForgetBest(pb::CommitRecord& commit_record);

bool HasStoppedEarly(const pb::CommitRecord& commit_record);
bool IsFinished(const pb::CommitRecord& commit_record);

// Of a job that is finished.
inline const pb::Checkpoint& FinalModelOf(const pb::CommitRecord& commit_record) {
  return commit_record.has_best() ? commit_record.best() : commit_record.checkpoint();
}

// As people are told it. A job without tasks has only the version of its variables.
inline int64_t VersionOf(const pb::Checkpoint& checkpoint) {
  return checkpoint.version() > 0 ? checkpoint.version() : checkpoint.journal().version();
}

}  // namespace shoal

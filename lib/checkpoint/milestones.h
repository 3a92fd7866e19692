#pragma once

#include "proto/checkpoint.pb.h"

// Training pauses at milestones, to save the model and evaluate it: at the end of each epoch, at
// each multiple of evalEverySteps, and at maxSteps. All of this follows from a manifest alone.
namespace shoal {

// Versions. These two need a blueprint.
int64_t NextMilestone(const pb::Manifest& manifest);
int64_t LastMilestone(const pb::Manifest& manifest);

// The manifest's checkpoint is at its next milestone, and any evaluation of it has been added.
void PassMilestone(pb::Manifest& manifest);

bool HasStoppedEarly(const pb::Manifest& manifest);
bool IsFinished(const pb::Manifest& manifest);

// Of a job that is finished.
inline const pb::Checkpoint& FinalModelOf(const pb::Manifest& manifest) {
  return manifest.has_best() ? manifest.best() : manifest.checkpoint();
}

// As people are told it. A job without tasks has only the version of its variables.
inline int64_t VersionOf(const pb::Checkpoint& checkpoint) {
  return checkpoint.version() > 0 ? checkpoint.version() : checkpoint.journal().version();
}

}  // namespace shoal

#pragma once

#include <span>

#include "lib/base/ids.h"
#include "lib/checkpoint/output.h"

namespace shoal {

// What a stream has published, and how it goes back.

// The one of a stream's commit records, newest first, whose checkpoint its servers follow.
// NOT_FOUND, with the reason, if there is none.
absl::StatusOr<pb::CommitRecord> FindPublished(std::span<const pb::CommitRecord> newest_first);

// Makes the commit record's checkpoint the published one.
void Publish(pb::CommitRecord& commit_record);

// The checkpoint is not the newest that the job has had. After this no ps's copy of a partition
// from before `serial` is used again, and no server builds on what it holds.
void BeginEra(Serial serial, pb::CommitRecord& commit_record);

// `current` with the model of a kept checkpoint, under a new number, and with the stream where it
// stood then. INVALID_ARGUMENT if the request cannot be met.
absl::StatusOr<pb::CommitRecord> RollBack(const Output& output, pb::CommitRecord current,
                                          const pb::Rollback& request, Serial serial);

// Commits that, for a job whose master cannot be reached. Any such master is fenced.
absl::StatusOr<pb::CommitRecord> RollBackInOutput(const Output& output,
                                                  const pb::Rollback& request);

}  // namespace shoal

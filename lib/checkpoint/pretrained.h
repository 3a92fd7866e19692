#pragma once

#include "lib/checkpoint/output.h"

// The vectors that `spec.model.tables` start from. They are copied into a job's first checkpoint,
// so afterwards nothing depends on their files.
namespace shoal {

bool HasPretrained(const pb::JobSpec& spec);

// Reads the first vector of each file.
absl::Status CheckPretrained(FileSystem& files, const pb::JobSpec& spec);

// Adds files to each of the checkpoint's snapshots, and holds a bounded part of the rows at a time.
absl::Status WritePretrained(const Output& output, const pb::CommitRecord& commit_record,
                             pb::Checkpoint& checkpoint);

// Whether an error of these is a file's fault, which no retry will mend.
bool BlamesPretrained(const absl::Status& error);

}  // namespace shoal

#pragma once

#include <span>
#include <string>
#include <vector>

#include "lib/evaluation/group_scores.h"
#include "lib/io/file_system.h"

// A group's records may lie anywhere in the data, and all groups together need not fit in memory.
// So scores go to files, in buckets by their groups' keys. Each range of buckets is then read back
// from all files, and has only whole groups.
namespace shoal {

absl::StatusOr<pb::ScoreFile> WriteScores(FileSystem& files, const std::string& folder,
                                          const std::string& name, const GroupScores& scores);

// Where each range of buckets ends. A range has a few megabytes, unless one bucket has more.
std::vector<int> CutIntoRanges(std::span<const pb::ScoreFile> all);

pb::ScoreRanges RangesOf(std::span<const pb::ScoreFile> all, int first_bucket, int end_bucket);

// DATA_LOSS if a file is gone or damaged.
absl::Status ReadScores(FileSystem& files, const std::string& folder, const pb::ScoreRanges& ranges,
                        GroupScores& scores);

}  // namespace shoal

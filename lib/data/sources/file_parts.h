#pragma once

#include <span>
#include <string>
#include <vector>

#include "proto/data.pb.h"

// A large file is cut into parts of equal size, so that all workers share its indexing. From then
// on each part is like a file of its own.
//
// In text, a worker cannot know where its part's first record begins, since a line break may be
// within quotes, nor the number of that line. So it guesses, and the guess is checked once the part
// before is indexed. A part is indexed again, from its true start, if the guess was wrong or if
// there is anything to say about one of its lines.
namespace shoal {

inline constexpr int64_t kSmallestPart = 32 << 20;

// Just `file`, if it is small, is a part already, or by its name can only be read from its start.
std::vector<pb::DataFile> CutIntoParts(const pb::DataFile& file, int64_t smallest = kSmallestPart);

// True of a whole file too.
inline bool IsFirstPart(const pb::DataFile& file) { return file.part().begin() == 0; }

struct GuessVerdict {
  bool is_placed;  // Where it ends is known, so the next part's guess can be checked.
  bool needs_indexing;
};

// Checks a part's guess, if it made one, against the part before, which must be placed. It notes
// the true start in `part`, and corrects the numbers of its lines.
GuessVerdict CheckGuess(const pb::FileIndex& before, pb::FileIndex& part);

// What users should hear about the files of an index, with the parts of each taken together.
std::vector<std::string> WarningsOf(const pb::DataIndex& index);

}  // namespace shoal

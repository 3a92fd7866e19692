#include "lib/data/sources/file_parts.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "lib/base/text.h"
#include "lib/data/sources/batch_stream.h"
#include "lib/data/sources/indexer.h"
#include "lib/io/archive.h"

namespace shoal {
namespace {

using Parts = std::vector<const pb::FileIndex*>;

bool IsNamedAsPacked(const std::string& path) {
  const auto has = [&](const char* suffix) { return absl::EndsWithIgnoreCase(path, suffix); };
  return SplitMemberPath(path) ||
         std::ranges::any_of(std::array{".gz", ".zst", ".bz2", ".xz"}, has);
}

void AddSkipped(const Parts& parts, std::vector<std::string>& warnings) {
  const std::string& path = parts.front()->file().path();
  int64_t logged = 0;
  int64_t bad = 0;
  int64_t unlabelled = 0;
  for (const pb::FileIndex* part : parts) {
    for (const std::string& flaw : part->first_flaws()) {
      if (logged++ < kMostFlawsLogged) warnings.push_back("skipping " + flaw);
    }
    bad += part->bad_records();
    unlabelled += part->unlabelled_records();
  }
  if (bad > kMostFlawsLogged) warnings.push_back("skipping more bad records of " + path);
  if (unlabelled > 0) {
    warnings.push_back(
        absl::StrFormat("%s: leaving out %s without a label", path, Counted(unlabelled, "record")));
  }
}

void AddAbsences(const Parts& parts, std::vector<std::string>& warnings) {
  int room = 3;
  for (const pb::AbsentColumn& column : parts.front()->absent_columns()) {
    const auto lacks_it = [&](const pb::FileIndex* part) {
      return part->records() == 0 ||
             std::ranges::count(part->absent_columns(), column.name(), &pb::AbsentColumn::name) > 0;
    };
    if (std::ranges::all_of(parts, lacks_it) && room-- > 0)
      warnings.push_back(DescribeAbsence(parts.front()->file().path(), column));
  }
}

}  // namespace

std::vector<pb::DataFile> CutIntoParts(const pb::DataFile& file, int64_t smallest) {
  constexpr int64_t kMostParts = 1024;  // Each is listed in every commit record.
  const int64_t count = std::min(kMostParts, file.size() / smallest);
  if (count < 2 || file.has_part() || IsNamedAsPacked(file.path())) return {file};
  std::vector<pb::DataFile> parts(count, file);
  for (int64_t i = 0; i < count; ++i) {
    parts[i].clear_fingerprint();
    parts[i].mutable_part()->set_begin(file.size() * i / count);
    parts[i].mutable_part()->set_end(file.size() * (i + 1) / count);
  }
  return parts;
}

GuessVerdict CheckGuess(const pb::FileIndex& before, pb::FileIndex& part) {
  if (part.guessed_start() == 0) return {.is_placed = true, .needs_indexing = false};
  part.mutable_file()->mutable_part()->set_start_offset(before.end_offset());
  part.mutable_file()->mutable_part()->set_start_line(before.lines() + 1);
  if (part.is_unreadable() || part.guessed_start() != before.end_offset())
    return {.is_placed = false, .needs_indexing = true};
  part.clear_guessed_start();
  for (int64_t& line : *part.mutable_mark_lines()) line += before.lines();
  part.set_lines(part.lines() + before.lines());
  return {.is_placed = true, .needs_indexing = part.bad_records() > 0 || !part.warnings().empty()};
}

std::vector<std::string> WarningsOf(const pb::DataIndex& index) {
  std::vector<Parts> files;
  for (const pb::FileIndex& part : index.files())
    (IsFirstPart(part.file()) ? files.emplace_back() : files.back()).push_back(&part);
  std::vector<std::string> warnings;
  for (const Parts& parts : files) {
    AddSkipped(parts, warnings);
    for (const pb::FileIndex* part : parts)
      warnings.insert(warnings.end(), part->warnings().begin(), part->warnings().end());
    if (const pb::DataFile& file = parts.front()->file(); file.size() == 0)
      warnings.push_back(file.path() + " is empty");
    AddAbsences(parts, warnings);
  }
  return warnings;
}

}  // namespace shoal

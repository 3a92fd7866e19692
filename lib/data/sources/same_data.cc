#include "lib/data/sources/same_data.h"

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/partitions.h"
#include "lib/data/sources/file_list.h"
#include "lib/data/sources/file_parts.h"
#include "lib/data/sources/fingerprint.h"
#include "lib/io/archive.h"

namespace shoal {
namespace {

using Change = std::optional<std::string>;

// What of a path has a say in the records that are read from it.
auto MeaningOf(const std::string& path, const Features& features) {
  const std::optional<MemberPath> split = SplitMemberPath(path);
  const std::string name = path.substr(path.rfind('/') + 1);
  const bool is_member = split && name != split->member;
  return std::pair(is_member ? split->member : name, WantedPartitions({path, features}));
}

// Gives each known file the path of the listed one in its place.
Change Relocate(const std::vector<pb::DataFile>& listed, const pb::DataSpec& data,
                DataFiles& known) {
  const auto count = std::ranges::count_if(known, IsFirstPart);
  if (count != std::ssize(listed))
    return absl::StrFormat("there are %d files, and there were %d", listed.size(), count);
  const Features features(data);
  int position = -1;
  for (pb::DataFile& file : known) {
    position += IsFirstPart(file) ? 1 : 0;
    const pb::DataFile& now = listed[position];
    if (now.for_evaluation() != file.for_evaluation() ||
        MeaningOf(now.path(), features) != MeaningOf(file.path(), features))
      return absl::StrFormat("%s is in the place of %s", now.path(), file.path());
    if (now.path() == file.path()) continue;
    file.set_path(now.path());
    NoteTimes({.modified_nanos = -1}, file);  // Another file's times say nothing of this one.
  }
  return std::nullopt;
}

absl::StatusOr<Change> FirstChange(FileSystem& files, Scrutiny scrutiny, DataFiles& known) {
  absl::StatusOr<FileInfo> info;
  for (pb::DataFile& file : known) {
    if (IsFirstPart(file)) info = files.Stat(file.path());
    if (info.ok() && info->size == file.size() && info->modified_nanos == file.modified_nanos() &&
        (scrutiny == Scrutiny::kQuick || info->changed_nanos == file.changed_nanos()))
      continue;
    SHOAL_ASSIGN_OR_RETURN(Change change, ChangeOf(files, file));
    if (change) return change;
  }
  return std::nullopt;
}

absl::StatusOr<Change> ChangeIfMoved(FileSystem& files, const pb::DataSpec& data,
                                     DataFiles& known) {
  SHOAL_ASSIGN_OR_RETURN(const auto listed, ListDataFiles(files, data));
  if (Change change = Relocate(listed, data, known)) return change;
  return FirstChange(files, Scrutiny::kThorough, known);
}

absl::StatusOr<Change> FirstNewFile(FileSystem& files, const pb::DataSpec& data,
                                    const DataFiles& known) {
  std::set<std::string> paths;
  for (const pb::DataFile& file : known) paths.insert(file.path());
  SHOAL_ASSIGN_OR_RETURN(const auto listed, ListDataFiles(files, data));
  for (const pb::DataFile& file : listed) {
    if (!paths.contains(file.path())) return file.path() + " is new";
  }
  return std::nullopt;
}

std::string ShownEntries(const google::protobuf::RepeatedPtrField<std::string>& entries) {
  constexpr size_t kLongest = 200;
  const std::string text = absl::StrJoin(entries, ", ");
  return "[" + Printable(text.size() > kLongest ? text.substr(0, kLongest) + "..." : text) + "]";
}

}  // namespace

absl::StatusOr<Change> DataDifference(FileSystem& files, const pb::DataSpec& was,
                                      const pb::DataSpec& is, Scrutiny scrutiny, DataFiles& known) {
  const bool is_same_train = std::ranges::equal(was.train(), is.train());
  if (is_same_train && std::ranges::equal(was.eval(), is.eval())) {
    SHOAL_ASSIGN_OR_RETURN(Change change, FirstChange(files, scrutiny, known));
    if (scrutiny == Scrutiny::kQuick) return change;
    if (!change) return FirstNewFile(files, is, known);
    // A folder or a glob may find the same files elsewhere.
    const absl::StatusOr<Change> moved = ChangeIfMoved(files, is, known);
    if (absl::IsUnavailable(moved.status())) return moved.status();
    return moved.ok() && !*moved ? std::nullopt : change;
  }
  SHOAL_ASSIGN_OR_RETURN(const Change change, ChangeIfMoved(files, is, known));
  if (!change) return std::nullopt;
  return absl::StrFormat("spec.data.%s was %s and is now %s, which is other data: %s",
                         is_same_train ? "eval" : "train",
                         ShownEntries(is_same_train ? was.eval() : was.train()),
                         ShownEntries(is_same_train ? is.eval() : is.train()), *change);
}

}  // namespace shoal

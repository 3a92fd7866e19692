#include "lib/data/sources/file_list.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/open.h"
#include "lib/data/sources/table_formats.h"
#include "lib/io/archive.h"

namespace shoal {
namespace {

constexpr int kDeepestFolder = 32;  // Links can make a loop.
constexpr const char* kWildcards = "*?[";

// A listing may have told what it is.
struct Entry {
  std::string path;
  std::optional<FileInfo> info;
};

absl::Status CheckName(const std::string& path) {
  if (Printable(path) == path) return absl::OkStatus();
  return Invalid("the name %s has control characters or is not UTF-8; rename it", Quoted(path));
}

absl::Status AddFilesUnder(FileSystem& files, const Entry& entry, int depth,
                           std::vector<pb::DataFile>& found) {
  const std::string& path = entry.path;
  SHOAL_RETURN_IF_ERROR(CheckName(path));
  SHOAL_ASSIGN_OR_RETURN(const FileInfo info, entry.info ? *entry.info : files.Stat(path));
  if (!info.is_folder) {
    pb::DataFile& file = found.emplace_back();
    file.set_path(path);
    file.set_size(info.size);
    file.set_modified_nanos(info.modified_nanos);
    return absl::OkStatus();
  }
  if (depth > kDeepestFolder) return Invalid("%s is over %d folders deep", path, kDeepestFolder);
  SHOAL_ASSIGN_OR_RETURN(const auto within, files.ListWithInfo(path));
  const bool is_an_output = (within.contains("checkpoints") && within.contains("status.json")) ||
                            (within.contains("endpoint") && within.contains("token"));
  if (is_an_output) return absl::OkStatus();
  std::set<std::string> names;
  for (const auto& [name, its_info] : within) names.insert(name);
  SHOAL_RETURN_IF_ERROR(TableGuard(files).CheckFolder(path, names));
  for (const auto& [name, its_info] : within) {
    if (name.starts_with('.') || name.starts_with('_')) continue;
    SHOAL_RETURN_IF_ERROR(AddFilesUnder(files, {JoinPath(path, name), its_info}, depth + 1, found));
  }
  return absl::OkStatus();
}

// That a path leads nowhere is no error in a glob. That a store refuses or is away is one.
bool LeadsNowhere(const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsFailedPrecondition(status);
}

// A name that exists is taken as it is, whatever characters it has.
absl::Status AddMatches(FileSystem& files, const std::string& folder, const std::string& step,
                        std::vector<Entry>& matches) {
  const absl::StatusOr<FileInfo> literal = files.Stat(JoinPath(folder, step));
  if (literal.ok()) matches.push_back({JoinPath(folder, step), *literal});
  if (!LeadsNowhere(literal.status())) return literal.status();
  if (step.find_first_of(kWildcards) == std::string::npos) return absl::OkStatus();
  const auto within = files.ListWithInfo(folder);
  if (!within.ok()) return LeadsNowhere(within.status()) ? absl::OkStatus() : within.status();
  for (const auto& [name, info] : *within) {
    if (name.starts_with('_') && !step.starts_with('_')) continue;
    if (fnmatch(step.c_str(), name.c_str(), FNM_PERIOD) == 0)
      matches.push_back({JoinPath(folder, name), info});
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Entry>> ExpandGlob(FileSystem& files, std::string glob) {
  while (glob.size() > 1 && glob.ends_with('/')) glob.pop_back();
  // Nothing above the first wildcard is looked at, since there may be no right to.
  const size_t start = glob.rfind('/', glob.find_first_of(kWildcards)) + 1;
  std::vector<Entry> entries = {{glob.substr(0, start)}};
  for (const absl::string_view step : absl::StrSplit(glob.substr(start), '/', absl::SkipEmpty())) {
    for (const Entry& folder : std::exchange(entries, {}))
      SHOAL_RETURN_IF_ERROR(AddMatches(files, folder.path, std::string(step), entries));
  }
  return entries;
}

// Those that `glob` matches, or that are in a folder which it does. An empty one matches all.
absl::Status AddMembers(FileSystem& files, const pb::DataFile& archive, const std::string& glob,
                        std::vector<pb::DataFile>& found) {
  SHOAL_ASSIGN_OR_RETURN(const auto file, files.Open(archive.path()));
  SHOAL_ASSIGN_OR_RETURN(ReadBuffer bytes, OpenDecompressed(*file, archive.path()));
  SHOAL_ASSIGN_OR_RETURN(const auto members, ListMembers(std::move(bytes), archive.path()));
  for (const std::string& member : members) {
    SHOAL_RETURN_IF_ERROR(
        TableGuard(files).CheckFolder(archive.path(), absl::StrSplit(member, '/')));
    const bool is_hidden =
        absl::StrContains("/" + member, "/.") || absl::StrContains("/" + member, "/_");
    const bool matches =
        glob.empty() || fnmatch(glob.c_str(), member.c_str(), FNM_PATHNAME | FNM_LEADING_DIR) == 0;
    if (member != glob && (is_hidden || !matches)) continue;
    found.emplace_back(archive).set_path(JoinPath(archive.path(), member));
    SHOAL_RETURN_IF_ERROR(CheckName(found.back().path()));
  }
  return absl::OkStatus();
}

// An archive is like a folder.
absl::Status AddFiles(FileSystem& files, const std::string& glob, const std::string& member_glob,
                      std::vector<pb::DataFile>& found) {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<Entry> matches, ExpandGlob(files, glob));
  TableGuard guard(files);
  std::vector<pb::DataFile> outer;
  for (const Entry& match : matches) {
    SHOAL_RETURN_IF_ERROR(guard.CheckFoldersAbove(match.path));
    SHOAL_RETURN_IF_ERROR(AddFilesUnder(files, match, 0, outer));
  }
  for (pb::DataFile& file : outer) {
    if (IsNamedLikeArchive(file.path())) {
      SHOAL_RETURN_IF_ERROR(AddMembers(files, file, member_glob, found));
    } else {
      found.push_back(std::move(file));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<pb::DataFile>> ExpandEntry(FileSystem& files, const std::string& entry) {
  MemberPath split = SplitMemberPath(entry).value_or(MemberPath{entry, ""});
  if (split.archive != entry) {
    const absl::StatusOr<FileInfo> archive = files.Stat(split.archive);
    if (absl::IsUnavailable(archive.status())) return archive.status();
    if (archive.ok() && archive->is_folder) split = {entry, ""};
  }
  while (split.member.ends_with('/')) split.member.pop_back();
  std::vector<pb::DataFile> found;
  SHOAL_RETURN_IF_ERROR(AddFiles(files, split.archive, split.member, found));
  if (found.empty())
    return Error(absl::StatusCode::kNotFound, "no file matches %s", Printable(entry));
  return found;
}

absl::StatusOr<std::vector<std::string>> ExpandEntries(FileSystem& files,
                                                       std::span<const std::string> entries) {
  std::vector<std::string> paths;
  for (const std::string& entry : entries) {
    SHOAL_ASSIGN_OR_RETURN(const auto found, ExpandEntry(files, entry));
    for (const pb::DataFile& file : found) paths.push_back(file.path());
  }
  return paths;
}

absl::StatusOr<std::vector<pb::DataFile>> ListDataFiles(FileSystem& files,
                                                        const pb::DataSpec& data) {
  std::vector<pb::DataFile> all;
  for (const bool for_evaluation : {false, true}) {
    const auto& entries = for_evaluation ? data.eval() : data.train();
    std::set<std::filesystem::path> seen;
    for (int i = 0; i < entries.size(); ++i) {
      const std::string field =
          absl::StrFormat("spec.data.%s[%d]", for_evaluation ? "eval" : "train", i);
      absl::StatusOr<std::vector<pb::DataFile>> found = ExpandEntry(files, entries[i]);
      if (absl::IsNotFound(found.status()) && !entries[i].starts_with('/') &&
          !IsRemote(entries[i])) {
        return Error(found.status().code(),
                     "%s: %s (a relative path starts at the manifest's folder)", field,
                     found.status().message());
      }
      SHOAL_RETURN_IF_ERROR(Within(field, found.status()));
      for (pb::DataFile& file : *found) {
        if (!seen.insert(std::filesystem::path(file.path()).lexically_normal()).second) {
          return Invalid("%s: %s is listed twice, and would count twice", field, file.path());
        }
        file.set_for_evaluation(for_evaluation);
        all.push_back(std::move(file));
      }
    }
  }
  return all;
}

}  // namespace shoal

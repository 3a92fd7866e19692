#include "lib/data/file_list.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/str_split.h"
#include "lib/core/status.h"
#include "lib/core/text.h"

namespace shoal {
namespace {

constexpr int kDeepestFolder = 32;  // Links can make a loop.

absl::Status AddFilesUnder(FileSystem& files, const std::string& path, int depth,
                           std::vector<pb::DataFile>& found) {
  if (Printable(path) != path) {
    return Invalid("the name %s has control characters or is not UTF-8; rename it", Quoted(path));
  }
  SHOAL_ASSIGN_OR_RETURN(const FileInfo info, files.Stat(path));
  if (!info.is_folder) {
    pb::DataFile& file = found.emplace_back();
    file.set_path(path);
    file.set_size(info.size);
    file.set_modified_nanos(info.modified_nanos);
    return absl::OkStatus();
  }
  if (depth > kDeepestFolder) return Invalid("%s is over %d folders deep", path, kDeepestFolder);
  SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> names, files.List(path));
  const auto has = [&](const char* name) { return std::ranges::binary_search(names, name); };
  const bool is_an_output =
      (has("checkpoints") && has("status.json")) || (has("endpoint") && has("token"));
  if (is_an_output) return absl::OkStatus();
  for (const std::string& name : names) {
    if (name.starts_with('.') || name.starts_with('_')) continue;
    SHOAL_RETURN_IF_ERROR(AddFilesUnder(files, JoinPath(path, name), depth + 1, found));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> ExpandGlob(FileSystem& files, const std::string& glob) {
  std::vector<std::string> paths = {glob.starts_with('/') ? "/" : ""};
  for (const absl::string_view piece : absl::StrSplit(glob, '/', absl::SkipEmpty())) {
    const std::string step(piece);
    std::vector<std::string> deeper;
    for (const std::string& folder : paths) {
      if (files.Stat(JoinPath(folder, step)).ok()) {
        deeper.push_back(JoinPath(folder, step));
        continue;
      }
      const auto names = files.List(folder);
      if (absl::IsPermissionDenied(names.status())) return names.status();
      for (const std::string& name : names.value_or(std::vector<std::string>())) {
        if (fnmatch(step.c_str(), name.c_str(), FNM_PERIOD) == 0) {
          deeper.push_back(JoinPath(folder, name));
        }
      }
    }
    paths = std::move(deeper);
  }
  return paths;
}

}  // namespace

absl::StatusOr<std::vector<pb::DataFile>> ExpandEntry(FileSystem& files, const std::string& entry) {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> paths, ExpandGlob(files, entry));
  std::vector<pb::DataFile> found;
  for (const std::string& path : paths) SHOAL_RETURN_IF_ERROR(AddFilesUnder(files, path, 0, found));
  if (found.empty())
    return Error(absl::StatusCode::kNotFound, "no file matches %s", Printable(entry));
  return found;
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
      if (absl::IsNotFound(found.status()) && !entries[i].starts_with('/')) {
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

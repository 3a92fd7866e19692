#include "lib/stream/folder/listing.h"

#include <array>
#include <cstring>
#include <set>

#include "absl/strings/match.h"
#include "lib/base/hash.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/sources/table_formats.h"

namespace shoal {
namespace {

bool IsDraft(const std::string& name) {
  constexpr std::array kEndings = {
      ".tmp",        ".temp",       ".part",      ".partial", ".filepart",
      ".inprogress", ".crdownload", "._COPYING_", ".swp",     "~"};
  return name.starts_with('.') || name.starts_with('_') ||
         absl::StrContains(name, std::string(FileSystem::kUnpublishedMark)) ||
         std::ranges::any_of(kEndings,
                             [&](const char* end) { return absl::EndsWithIgnoreCase(name, end); });
}

struct Walk {
  // `within` is the subfolder's path from the top, with a slash at its end unless it is empty.
  absl::Status Enter(const std::string& within, int depth) const {
    constexpr int kDeepest = 32;  // Links can make a loop.
    const std::string folder = within.empty() ? top : JoinPath(top, within);
    if (depth > kDeepest) return Invalid("%s is over %d folders deep", folder, kDeepest);
    SHOAL_ASSIGN_OR_RETURN(const auto listed, files.ListWithInfo(folder));
    if (listed.contains("checkpoints") &&
        (listed.contains("status.json") || listed.contains("token")))
      return absl::OkStatus();
    std::set<std::string> marks;
    std::vector<const decltype(listed)::value_type*> entries;
    for (const auto& entry : listed) {
      if (IsDraft(entry.first) || entry.first == "metadata") marks.insert(entry.first);
      if (!IsDraft(entry.first)) entries.push_back(&entry);
    }
    SHOAL_RETURN_IF_ERROR(TableGuard(files).CheckFolder(folder, marks));
    std::erase_if(entries, [&](const auto* entry) { return !wants(within + entry->first); });
    std::ranges::sort(entries, [](const auto* a, const auto* b) {
      return strverscmp(a->first.c_str(), b->first.c_str()) < 0;
    });
    for (const auto* entry : entries) {
      const absl::Status visited = Visit(within + entry->first, entry->second, depth);
      if (!absl::IsNotFound(visited)) SHOAL_RETURN_IF_ERROR(visited);  // It may be gone by now.
    }
    return absl::OkStatus();
  }

  absl::Status Visit(const std::string& name, std::optional<FileInfo> info, int depth) const {
    if (Printable(name) != name) {
      return Invalid("the name %s has control characters or is not UTF-8; rename it",
                     Quoted(JoinPath(top, name)));
    }
    if (!info) {
      SHOAL_ASSIGN_OR_RETURN(info, files.Stat(JoinPath(top, name)));
    }
    if (info->is_folder) return Enter(name + "/", depth + 1);
    visit(name, *info);
    return absl::OkStatus();
  }

  FileSystem& files;
  const std::string& top;
  const std::function<bool(const std::string&)>& wants;
  const std::function<void(const std::string&, FileInfo)>& visit;
};

}  // namespace

absl::Status VisitArrivals(FileSystem& files, const std::string& folder,
                           const std::function<bool(const std::string& name)>& wants,
                           const std::function<void(const std::string& name, FileInfo)>& visit) {
  return Walk{files, folder, wants, visit}.Enter("", 0);
}

absl::StatusOr<FileEnds> EndsOf(FileSystem& files, const std::string& path, int64_t size) {
  constexpr int64_t kBytes = 8 << 10;
  SHOAL_ASSIGN_OR_RETURN(std::string bytes, files.ReadRange(path, 0, std::min(size, kBytes)));
  const uint64_t head_hash = HashBytes(bytes);
  if (size > kBytes) {
    SHOAL_ASSIGN_OR_RETURN(const std::string last, files.ReadRange(path, size - kBytes, size));
    bytes += last;
  }
  return FileEnds{HashBytes(bytes), head_hash, bytes.ends_with('\n') || bytes.ends_with("PAR1")};
}

}  // namespace shoal

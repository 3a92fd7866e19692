#include "lib/io/file_system.h"

#include "lib/base/status.h"

namespace shoal {

absl::StatusOr<std::map<std::string, std::optional<FileInfo>>> FileSystem::ListWithInfo(
    const std::string& folder) {
  SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> names, List(folder));
  std::map<std::string, std::optional<FileInfo>> entries;
  for (const std::string& name : names) entries[name] = std::nullopt;
  return entries;
}

absl::StatusOr<std::string> FileSystem::ReadRange(const std::string& path, int64_t begin,
                                                  int64_t end) {
  SHOAL_ASSIGN_OR_RETURN(const auto reader, Open(path));
  std::string bytes(end - begin, '\0');
  SHOAL_ASSIGN_OR_RETURN(const size_t size, reader->ReadAt(begin, bytes));
  bytes.resize(size);
  return bytes;
}

absl::StatusOr<std::string> FileSystem::ReadAll(const std::string& path) {
  constexpr int64_t kLargest = 64 << 20;
  SHOAL_ASSIGN_OR_RETURN(const auto reader, Open(path));
  if (reader->info().size > kLargest) {
    return Invalid("%s is larger than %d MiB; is it the right file?", path, kLargest >> 20);
  }
  std::string bytes(reader->info().size, '\0');
  SHOAL_ASSIGN_OR_RETURN(const size_t size, reader->ReadAt(0, bytes));
  bytes.resize(size);
  return bytes;
}

absl::Status FileSystem::Replace(const std::string& path, std::string_view bytes) {
  SHOAL_ASSIGN_OR_RETURN(const auto writer, Create(path));
  SHOAL_RETURN_IF_ERROR(writer->Append(bytes));
  return writer->Publish(IfExists::kReplace);
}

std::string JoinPath(const std::string& folder, const std::string& name) {
  return folder.empty() || folder.ends_with('/') ? folder + name : folder + "/" + name;
}

}  // namespace shoal

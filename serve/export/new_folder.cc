#include "serve/export/new_folder.h"

#include <unistd.h>

#include <cstdio>

#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/io/file_system.h"

namespace shoal {

absl::Status NewFolder::CheckFree(const std::string& path) {
  const absl::StatusOr<FileInfo> info = AnyFileSystem().Stat(path);
  if (absl::IsNotFound(info.status())) return absl::OkStatus();
  SHOAL_RETURN_IF_ERROR(info.status());
  if (!info->is_folder)
    return Error(absl::StatusCode::kAlreadyExists, "%s is a file; name a new folder", path);
  SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> names, AnyFileSystem().List(path));
  if (names.empty()) return absl::OkStatus();
  return Error(absl::StatusCode::kAlreadyExists,
               "%s already holds %s, and nothing is overwritten; name a new or empty folder", path,
               Quoted(names.front()));
}

NewFolder::NewFolder(std::string path, std::stop_token stop)
    : path_(std::move(path)), stop_(std::move(stop)) {
  while (path_.size() > 1 && path_.ends_with('/')) path_.pop_back();
  // One that is there may be a mount or someone's current folder, so it is not replaced.
  draft_ = IsRemote(path_) || access(path_.c_str(), F_OK) == 0
               ? path_
               : absl::StrFormat("%s%s%016x", path_, std::string(FileSystem::kUnpublishedMark),
                                 Unguessable());
}

NewFolder::~NewFolder() {
  for (const std::string& file : written_) AnyFileSystem().Remove(file).IgnoreError();
  if (draft_ != path_) rmdir(draft_.c_str());
}

absl::Status NewFolder::Stream(const std::string& name, const ByteSource& source) {
  constexpr size_t kWrittenAtOnce = 1 << 20;
  const std::string path = JoinPath(draft_, name);
  SHOAL_ASSIGN_OR_RETURN(const auto file, AnyFileSystem().Create(path));
  std::string buffer;
  const auto flush = [&] {
    if (stop_.stop_requested()) return absl::CancelledError("interrupted; nothing was exported");
    absl::Status appended = file->Append(buffer);
    buffer.clear();
    return appended;
  };
  const auto sink = [&](std::string_view bytes) {
    for (; !bytes.empty(); bytes.remove_prefix(std::min(bytes.size(), kWrittenAtOnce))) {
      buffer += bytes.substr(0, kWrittenAtOnce);
      if (buffer.size() >= kWrittenAtOnce) SHOAL_RETURN_IF_ERROR(flush());
    }
    return absl::OkStatus();
  };
  SHOAL_RETURN_IF_ERROR(source(sink));
  SHOAL_RETURN_IF_ERROR(flush());
  SHOAL_RETURN_IF_ERROR(file->Publish(IfExists::kFail));
  written_.push_back(path);
  return absl::OkStatus();
}

absl::Status NewFolder::Write(const std::string& name, std::string_view bytes) {
  return Stream(name, [&](const ByteSink& sink) { return sink(bytes); });
}

absl::Status NewFolder::Publish() {
  if (draft_ != path_ && std::rename(draft_.c_str(), path_.c_str()) != 0)
    return SystemError("create " + path_);
  written_.clear();
  return absl::OkStatus();
}

}  // namespace shoal

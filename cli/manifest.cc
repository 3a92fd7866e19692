#include "cli/manifest.h"

#include <unistd.h>

#include <cstdio>
#include <filesystem>
#include <memory>

#include "lib/base/status.h"
#include "lib/spec/spec.h"

namespace shoal::cli {

absl::StatusOr<pb::Job> LoadManifest(const std::string& path,
                                     std::span<const std::string> overrides) {
  constexpr size_t kLargest = 4 << 20;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) return SystemError("open " + path);
  std::string text(kLargest + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file.get()));
  if (std::ferror(file.get()) != 0) return SystemError("read " + path);
  if (text.size() > kLargest)
    return Invalid("%s is larger than %d MiB; is it the manifest?", path, kLargest >> 20);
  absl::StatusOr<pb::Job> job = ParseJob(text, overrides);
  return job.ok() ? std::move(job) : Within(path, job.status());
}

absl::Status EnterFolderOf(const std::string& manifest) {
  const std::string folder = std::filesystem::path(manifest).parent_path();
  if (folder.empty() || folder == "/dev" || folder == "/dev/fd" || chdir(folder.c_str()) == 0)
    return absl::OkStatus();
  return SystemError("enter " + folder);
}

}  // namespace shoal::cli

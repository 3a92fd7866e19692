#include "operator/local/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

#include "absl/strings/ascii.h"
#include "lib/base/backoff.h"
#include "lib/base/hash.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/checkpoint/output.h"
#include "lib/io/file_system.h"
#include "lib/net/token.h"

namespace shoal {
namespace {

constexpr const char* kEndpointFile = "endpoint";
constexpr const char* kTokenFile = "token";

Descriptor OpenFolder(const std::string& folder) {
  return Descriptor(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

std::string ReadLine(const std::string& folder, const char* name) {
  return std::string(
      absl::StripAsciiWhitespace(LocalFileSystem().ReadAll(JoinPath(folder, name)).value_or("")));
}

}  // namespace

std::string RunFolder::For(const std::string& output) {
  if (!IsOnS3(output)) return output;
  const std::string cache = EnvironmentValue("XDG_CACHE_HOME");
  const std::string home = EnvironmentValue("HOME");
  const std::string root = cache.empty() ? JoinPath(home.empty() ? "/tmp" : home, ".cache") : cache;
  return JoinPath(root, absl::StrFormat("shoal/running/%016x", HashBytes(JoinPath(output, ""))));
}

absl::StatusOr<RunFolder> RunFolder::Lock(const std::string& folder) {
  Descriptor lock = OpenFolder(folder);
  if (!lock.valid()) return SystemError("use " + folder + " as the output");
  bool is_held = false;
  // FindRunning() holds the lock too, for an instant.
  absl::Status locked =
      RetryWhileUnavailable(Backoff::Constant(absl::Milliseconds(20)), {.tries = 10}, [&] {
        if (flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
        is_held = errno == EWOULDBLOCK;  // That is UNAVAILABLE.
        return SystemError("lock " + folder);
      });
  if (locked.ok()) return RunFolder(folder, std::move(lock));
  if (!is_held) return locked;
  return Error(absl::StatusCode::kFailedPrecondition,
               "%s is in use by a running job; wait for it, stop it, or choose another output",
               folder);
}

std::optional<Endpoint> RunFolder::FindRunning(const std::string& folder) {
  const Descriptor lock = OpenFolder(folder);
  if (!lock.valid() || flock(lock.get(), LOCK_SH | LOCK_NB) == 0) return std::nullopt;
  return Endpoint{.url = ReadLine(folder, kEndpointFile), .token = ReadLine(folder, kTokenFile)};
}

RunFolder::~RunFolder() {
  if (!lock_.valid() || !advertised_) return;
  unlinkat(lock_.get(), kEndpointFile, 0);
  unlinkat(lock_.get(), kTokenFile, 0);
}

absl::Status RunFolder::CheckNothingIsInTheWay() const {
  const Output output(LocalFileSystem(), folder_);
  SHOAL_ASSIGN_OR_RETURN(const Output::Contents contents, output.Read());
  if (contents.highest_number > 0) return absl::OkStatus();
  // A job that was stopped at its very start leaves these without a commit record.
  const std::string url = ReadLine(folder_, kEndpointFile);
  const std::string token = ReadLine(folder_, kTokenFile);
  const absl::StatusOr<pb::JobStatus> status = output.ReadStatus();
  const char* foreign = nullptr;
  if (!url.empty() && (!url.starts_with("http://") || token.empty())) foreign = kEndpointFile;
  if (!token.empty() && token.size() != NewToken().size()) foreign = kTokenFile;
  if (!absl::IsNotFound(status.status()) && !(status.ok() && status->has_epochs()))
    foreign = "status.json";
  if (foreign == nullptr) return absl::OkStatus();
  return Error(absl::StatusCode::kAlreadyExists,
               "%s is not a job's, and would be overwritten; choose another output",
               JoinPath(folder_, foreign));
}

absl::Status RunFolder::Advertise(const Endpoint& endpoint) {
  advertised_ = true;
  unlinkat(lock_.get(), kEndpointFile, 0);
  unlinkat(lock_.get(), kTokenFile, 0);
  const Descriptor token(
      openat(lock_.get(), kTokenFile, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (!token.valid() || write(token.get(), endpoint.token.data(), endpoint.token.size()) !=
                            std::ssize(endpoint.token)) {
    return SystemError("write " + JoinPath(folder_, kTokenFile));
  }
  return LocalFileSystem().Replace(JoinPath(folder_, kEndpointFile), endpoint.url);
}

}  // namespace shoal

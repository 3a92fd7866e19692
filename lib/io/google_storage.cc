#include <arrow/filesystem/gcsfs.h>

#include "lib/io/object_store.h"

namespace shoal {
namespace {

class GoogleStorage final : public ObjectStore {
  arrow::Result<std::shared_ptr<arrow::fs::FileSystem>> Connect(
      const std::string& /*bucket*/) override {
    // Google's own clients take this variable to mean a server that wants no credentials.
    const std::string emulator = FirstSet({"STORAGE_EMULATOR_HOST"});
    arrow::fs::GcsOptions options =
        emulator.empty() ? arrow::fs::GcsOptions::Defaults() : arrow::fs::GcsOptions::Anonymous();
    if (!emulator.empty()) {
      options.scheme = emulator.starts_with("https://") ? "https" : "http";
      const std::string_view host =
          emulator.find("://") == std::string::npos ? emulator : WithoutScheme(emulator);
      options.endpoint_override = host.substr(0, host.find('/'));
    }
    options.retry_limit_seconds = 30;  // The default is a quarter of an hour.
    return arrow::fs::GcsFileSystem::Make(options);
  }
};

}  // namespace

FileSystem& GoogleFileSystem() {
  static GoogleStorage& storage = *new GoogleStorage;  // Other threads may use it during the exit.
  return storage;
}

}  // namespace shoal

#include "lib/io/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <filesystem>

#include "lib/base/status.h"
#include "lib/io/descriptor.h"
#include "lib/io/file_system.h"

namespace shoal {
namespace {

absl::StatusOr<Descriptor> Download(const std::string& path) {
  SHOAL_ASSIGN_OR_RETURN(const auto remote, AnyFileSystem().Open(path));
  std::error_code ignored;
  std::string name = std::filesystem::temp_directory_path(ignored) / "shoal-XXXXXX";
  Descriptor copy(mkostemp(name.data(), O_CLOEXEC));
  if (!copy.valid()) return SystemError("create " + name);
  unlink(name.c_str());
  std::string piece(8 << 20, '\0');
  for (int64_t offset = 0; offset < remote->info().size;) {
    SHOAL_ASSIGN_OR_RETURN(const size_t size, remote->ReadAt(offset, piece));
    if (size == 0) break;
    const ssize_t written = write(copy.get(), piece.data(), size);
    if (written < 0) return SystemError(absl::StrFormat("copy %s to %s", path, name));
    offset += written;
  }
  return copy;
}

}  // namespace

absl::StatusOr<MappedFile> MappedFile::Open(const std::string& path) {
  SHOAL_ASSIGN_OR_RETURN(
      const Descriptor file,
      IsRemote(path) ? Download(path) : Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)));
  if (!file.valid()) return SystemError("open " + path);
  const auto size = static_cast<size_t>(lseek(file.get(), 0, SEEK_END));
  if (size == 0) return MappedFile(nullptr, 0);
  void* const start = mmap(nullptr, size, PROT_READ, MAP_SHARED, file.get(), 0);
  if (start == MAP_FAILED) return SystemError("map " + path);
  // Reading ahead would push out the pages that are in use.
  madvise(start, size, MADV_RANDOM);
  return MappedFile(static_cast<char*>(start), size);
}

void MappedFile::Unmap::operator()(char* start) const { munmap(start, size); }

}  // namespace shoal

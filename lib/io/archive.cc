#include "lib/io/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <clocale>
#include <filesystem>

#include "absl/strings/match.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/io/codecs.h"

namespace shoal {
namespace {

constexpr size_t kMostMembers = 10'000;

// Reads members one after another. As a stream, it is the current one.
class Unpacker final : public ByteStream {
 public:
  enum class Kind { kArchive, kCompressedFile };

  Unpacker(ReadBuffer source, std::string path)
      : source_(std::move(source)), path_(std::move(path)) {}
  ~Unpacker() override { archive_read_free(archive_); }

  absl::Status Open(Kind kind) {
    if (kind == Kind::kArchive) {
      archive_read_support_format_zip_streamable(archive_);
      archive_read_support_format_tar(archive_);
    } else {
      archive_read_support_filter_bzip2(archive_);
      archive_read_support_filter_xz(archive_);
      archive_read_support_format_raw(archive_);
      archive_read_support_format_empty(archive_);
    }
    return archive_read_open(archive_, this, nullptr, Supply, nullptr) == ARCHIVE_OK
               ? absl::OkStatus()
               : Damaged();
  }

  // The name of the next member that is a file. Nothing at the end.
  absl::StatusOr<std::optional<std::string>> NextMember() {
    // libarchive gives names in the locale's encoding.
    static const auto utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    for (archive_entry* entry = nullptr;;) {
      auto* const own = uselocale(utf8);
      const int result = archive_read_next_header(archive_, &entry);
      const char* const name = result == ARCHIVE_OK ? archive_entry_pathname(entry) : nullptr;
      uselocale(own);
      ended_ = result == ARCHIVE_EOF;
      if (ended_) return std::nullopt;
      if (name == nullptr) return Damaged();
      if (archive_entry_filetype(entry) == AE_IFREG)
        return std::filesystem::path(name).lexically_normal().relative_path().string();
    }
  }

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    size_t filled = 0;
    while (filled < buffer.size() && !ended_) {
      const la_ssize_t got = archive_read_data(archive_, &buffer[filled], buffer.size() - filled);
      if (got < 0) return Damaged();
      filled += got;
      ended_ = got == 0;
      if (ended_) SHOAL_RETURN_IF_ERROR(ReadToTheChecksum());
    }
    written_ += static_cast<int64_t>(filled);
    SHOAL_RETURN_IF_ERROR(CheckExpansion(path_, source_.offset(), written_));
    return filled;
  }

 private:
  static la_ssize_t Supply(archive* /*archive*/, void* unpacker, const void** bytes) {
    auto& self = *static_cast<Unpacker*>(unpacker);
    self.source_error_.Update(self.source_.Want(1));
    const std::string_view held = self.source_.bytes();
    *bytes = held.data();
    self.source_.Consume(held.size());
    return self.source_error_.ok() ? std::ssize(held) : -1;
  }

  // A tar has no checksum of its members' bytes, but the compression round it has one, at its end.
  absl::Status ReadToTheChecksum() {
    const bool is_tar = (archive_format(archive_) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR;
    while (is_tar && !source_.exhausted()) {
      source_.Consume(source_.bytes().size());
      SHOAL_RETURN_IF_ERROR(source_.Refill());
    }
    return absl::OkStatus();
  }

  absl::Status Damaged() const {
    SHOAL_RETURN_IF_ERROR(source_error_);
    const char* const how = archive_error_string(archive_);
    return Invalid("%s cannot be unpacked: %s; if it is damaged, copy or download it again", path_,
                   Printable(how != nullptr ? how : "it is cut short"));
  }

  ReadBuffer source_;
  const std::string path_;
  archive* const archive_ = archive_read_new();
  absl::Status source_error_;
  int64_t written_ = 0;
  bool ended_ = false;
};

}  // namespace

bool IsNamedLikeArchive(std::string_view path) {
  return std::ranges::any_of(std::array{".zip", ".tar", ".tgz", ".tbz2", ".txz", ".tar.gz",
                                        ".tar.bz2", ".tar.xz", ".tar.zst"},
                             [&](const char* ending) {
                               return absl::EndsWithIgnoreCase({path.data(), path.size()}, ending);
                             });
}

std::optional<MemberPath> SplitMemberPath(const std::string& path) {
  for (size_t slash = path.size();
       slash > 0 && (slash = path.rfind('/', slash - 1)) != std::string::npos;) {
    if (IsNamedLikeArchive(std::string_view(path).substr(0, slash)))
      return MemberPath{path.substr(0, slash), path.substr(slash + 1)};
  }
  return std::nullopt;
}

absl::StatusOr<std::vector<std::string>> ListMembers(ReadBuffer archive, const std::string& path) {
  Unpacker unpacker(std::move(archive), path);
  SHOAL_RETURN_IF_ERROR(unpacker.Open(Unpacker::Kind::kArchive));
  for (std::vector<std::string> names; names.size() <= kMostMembers;) {
    SHOAL_ASSIGN_OR_RETURN(std::optional<std::string> name, unpacker.NextMember());
    if (name) {
      names.push_back(*std::move(name));
      continue;
    }
    std::ranges::sort(names);
    const auto twice = std::ranges::adjacent_find(names);
    if (twice == names.end()) return names;
    return Invalid("%s holds two files named %s; unpack it", path, Quoted(*twice));
  }
  return Invalid("%s holds more than %s files; unpack it", path, WithCommas(kMostMembers));
}

absl::StatusOr<std::unique_ptr<ByteStream>> FromMember(ReadBuffer archive, const MemberPath& path) {
  auto unpacker =
      std::make_unique<Unpacker>(std::move(archive), JoinPath(path.archive, path.member));
  SHOAL_RETURN_IF_ERROR(unpacker->Open(Unpacker::Kind::kArchive));
  while (true) {
    SHOAL_ASSIGN_OR_RETURN(const std::optional<std::string> name, unpacker->NextMember());
    if (!name) return Invalid("%s holds no file %s", path.archive, Quoted(path.member));
    if (name == path.member) return unpacker;
  }
}

absl::StatusOr<std::unique_ptr<ByteStream>> FromBzip2OrXz(ReadBuffer source, std::string path) {
  auto unpacker = std::make_unique<Unpacker>(std::move(source), std::move(path));
  SHOAL_RETURN_IF_ERROR(unpacker->Open(Unpacker::Kind::kCompressedFile));
  SHOAL_RETURN_IF_ERROR(unpacker->NextMember().status());
  return unpacker;
}

}  // namespace shoal

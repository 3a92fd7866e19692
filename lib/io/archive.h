#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lib/io/byte_stream.h"

// zip and tar, through libarchive. A member has a path as if its archive were a folder, such as
// movies.zip/ratings.csv. Damage is INVALID_ARGUMENT, and names `path`.
namespace shoal {

bool IsNamedLikeArchive(std::string_view path);

struct MemberPath {
  std::string archive;
  std::string member;
};

// At the last step that is named like an archive and has others after it.
std::optional<MemberPath> SplitMemberPath(const std::string& path);

// These take an archive's bytes without any compression round them.
absl::StatusOr<std::vector<std::string>> ListMembers(ReadBuffer archive, const std::string& path);
absl::StatusOr<std::unique_ptr<ByteStream>> FromMember(ReadBuffer archive, const MemberPath& path);

// It takes any number of streams, one after another.
absl::StatusOr<std::unique_ptr<ByteStream>> FromBzip2OrXz(ReadBuffer source, std::string path);

}  // namespace shoal

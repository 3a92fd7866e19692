#pragma once

#include <functional>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "lib/checkpoint/output.h"

namespace shoal {

inline bool IsAs(const pb::TakenFile& file, int64_t size, int64_t modified_nanos) {
  return file.size() == size && file.modified_nanos() == modified_nanos;
}

// The files that a stream's committed position has, by the hash of their name and by their identity
// in the file system. Every commit record lists those that were taken lately, and names a file in
// the output that lists the earlier ones.
class TakenFiles {
 public:
  explicit TakenFiles(Output output) : output_(std::move(output)) {}

  // Forgets everything but the earlier files of `position`.
  absl::Status ReadEarlier(const pb::SourcePosition& position);
  void NoteRecent(const pb::SourcePosition& position);

  // Null if there is none.
  const pb::TakenFile* WithName(uint64_t name) const;
  const pb::TakenFile* WithIdentity(uint64_t identity) const;

  bool HasManyRecent(const pb::SourcePosition& position) const;

  // Returns `position` with its recent files among the earlier ones. It forgets earlier ones that
  // are no longer present, unless a file with their identity is waiting.
  absl::StatusOr<pb::SourcePosition> Condense(pb::SourcePosition position, Serial serial,
                                              const std::function<bool(uint64_t name)>& is_present,
                                              absl::flat_hash_set<uint64_t> waiting_identities);

 private:
  void Note(const pb::TakenFile& file);

  const Output output_;
  absl::flat_hash_map<uint64_t, pb::TakenFile> by_name_;
  absl::flat_hash_map<uint64_t, pb::TakenFile> by_identity_;
};

}  // namespace shoal

#include "lib/stream/folder/taken_files.h"

#include "lib/base/status.h"

namespace shoal {

absl::Status TakenFiles::ReadEarlier(const pb::SourcePosition& position) {
  by_name_.clear();
  by_identity_.clear();
  if (!position.has_earlier_files()) return absl::OkStatus();
  return output_.ReadTakenFiles(position.earlier_files(),
                                [&](const pb::TakenFile& file) { Note(file); });
}

void TakenFiles::NoteRecent(const pb::SourcePosition& position) {
  for (const pb::TakenFile& file : position.files()) Note(file);
}

void TakenFiles::Note(const pb::TakenFile& file) {
  by_name_[file.name()] = file;
  if (file.identity() != 0) by_identity_[file.identity()] = file;
}

const pb::TakenFile* TakenFiles::WithName(uint64_t name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &found->second;
}

const pb::TakenFile* TakenFiles::WithIdentity(uint64_t identity) const {
  const auto found = by_identity_.find(identity);
  return found == by_identity_.end() ? nullptr : &found->second;
}

bool TakenFiles::HasManyRecent(const pb::SourcePosition& position) const {
  return std::cmp_greater_equal(position.files_size(),
                                std::max<size_t>(1000, by_name_.size() / 32));
}

absl::StatusOr<pb::SourcePosition> TakenFiles::Condense(
    pb::SourcePosition position, Serial serial, const std::function<bool(uint64_t)>& is_present,
    absl::flat_hash_set<uint64_t> waiting_identities) {
  absl::flat_hash_set<uint64_t> recent;
  for (const pb::TakenFile& file : position.files()) recent.insert(file.name());
  absl::erase_if(by_name_, [&](const auto& one) {
    return !is_present(one.first) && !recent.contains(one.first);
  });

  // A file may wait under a new name, while another has been taken under its old one.
  absl::flat_hash_set<uint64_t> needed = std::move(waiting_identities);
  std::vector<const pb::TakenFile*> all;
  for (const auto& [identity, file] : by_identity_) {
    if (const pb::TakenFile* named = WithName(file.name());
        needed.contains(identity) && named != nullptr && named->identity() != identity)
      all.push_back(&file);
  }
  const auto replaced = std::ssize(all);
  for (const auto& [name, file] : by_name_) {
    all.push_back(&file);
    needed.insert(file.identity());
  }
  // Of two with one name or one identity, the later counts.
  std::ranges::sort(all.begin() + replaced, all.end(), {}, [](const pb::TakenFile* file) {
    return std::pair(file->modified_nanos(), file->name());
  });
  SHOAL_ASSIGN_OR_RETURN(*position.mutable_earlier_files(), output_.WriteTakenFiles(all, serial));
  absl::erase_if(by_identity_, [&](const auto& one) { return !needed.contains(one.first); });
  position.clear_files();
  return position;
}

}  // namespace shoal

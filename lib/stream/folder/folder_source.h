#pragma once

#include <deque>

#include "absl/container/flat_hash_map.h"
#include "lib/stream/folder/taken_files.h"
#include "lib/stream/source.h"

namespace shoal {

// The files of a folder, each once. A file is known by its name, and then by its size, its time and
// its ends: one that was only touched or renamed is not taken again, one that has grown gives its
// new records, and other bytes under an old name are a new file.
class FolderSource final : public Source {
 public:
  FolderSource(const pb::JobSpec& spec, Output output);

  absl::StatusOr<Polled> Next(const Poll& poll, absl::Time now) override;

 private:
  // A file that is new, or is not as it was taken.
  struct Arrival {
    std::string name;
    uint64_t key;
    FileInfo info;
    absl::Time unchanged_since;
    // Once it is ready: what it is now, and what FindTaken() gives.
    pb::TakenFile file;
    pb::TakenFile taken;
    bool was_closed = false;  // Or nothing showed that it was open.
    bool has_grown = false;   // Since then, or it has stayed open for long.
  };
  enum class Readiness { kReady, kSettling, kUnfinished };

  absl::Status FollowPosition(const Poll& poll);
  absl::Status List(absl::Time now);
  absl::Status Skip(absl::Time until, pb::SourcePosition& position);
  absl::Status Condense(const Poll& poll, Polled& polled);
  absl::Status Plan(int most, absl::Time now, Polled& polled);
  absl::StatusOr<Readiness> Examine(Arrival& arrival, absl::Time now);
  // Whether `file` is `old` under a new name, and not a link beside it.
  bool IsRenamed(const pb::TakenFile& old, const pb::TakenFile& file) const;
  // What the position has of this file, if anything.
  absl::StatusOr<pb::TakenFile> FindTaken(const std::string& path, const pb::TakenFile& file);
  void AddToPlans(const Arrival& arrival, std::vector<PlannedPortion>& plans) const;

  const std::string folder_;
  const Output output_;
  const bool ends_when_caught_up_;
  const absl::Duration settle_;

  std::optional<uint64_t> round_;
  TakenFiles taken_;
  // Files that are planned, as they were then, until that is committed.
  absl::flat_hash_map<uint64_t, pb::TakenFile> planned_;
  std::deque<PlannedPortion> spare_;  // Planned beyond what was asked for.

  std::deque<Arrival> waiting_;
  absl::flat_hash_map<uint64_t, std::string> present_;  // The names in the last listing.
  std::string obstacle_;
  absl::Time next_listing_ = absl::InfinitePast();
  absl::Time next_full_listing_ = absl::InfinitePast();
};

}  // namespace shoal

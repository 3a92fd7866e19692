#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "lib/variables/variable_blocks.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// A write that has waited for this many entries of the journal is dropped, and the master no longer
// commits it. That is how the last write of a client that has died is cleared away.
inline constexpr int64_t kLongestStaging = 10'000;

// One partition's share of the variables that programs have declared. Only the journal changes it,
// entry by entry, so all partitions go through the same states. Not thread-safe.
class VariableStore {
 public:
  VariableStore(const Kernels& kernels, uint64_t seed, int partition)
      : kernels_(&kernels), seed_(seed), partition_(partition) {}

  int64_t sequence() const { return sequence_; }
  const std::map<std::string, VariableBlocks>& by_name() const { return variables_; }
  size_t Keys() const;
  size_t MemoryBytes() const;

  // The master's side of the journal. Only partition 0 has it, once it has followed an entry.
  const std::optional<pb::JournalState>& journal() const { return journal_; }

  // Answers its reads and checks its write, which is then for Stage().
  absl::Status Serve(const pb::VariableRequest::Share& request,
                     pb::VariableReply::Share& reply) const;

  // Keeps a write in place of its client's last. False if it has that one or a later one already.
  bool Stage(const pb::StagedWrite& write);

  // Whether the entry names a write that was staged on this partition, and that this copy missed.
  bool LacksWriteOf(const pb::JournalEntry& entry) const;

  // False if it is not the next entry.
  bool Follow(const pb::JournalEntry& entry);

  // These write and read the variables' records of a snapshot, as in lib/store/partition.h. There
  // are no records while the journal is empty.
  void Pin(SnapshotKind kind);
  void Unpin();
  bool NextPinned(pb::SnapshotRecord& record);
  absl::Status Load(const pb::SnapshotRecord& record);

 private:
  struct PinnedColumn {
    std::string variable;
    std::string slot;
    std::shared_ptr<VariableBlocks::Column> column;
  };

  absl::StatusOr<const VariableBlocks*> Find(const std::string& name) const;
  absl::Status Read(const pb::VariableRequest::Read& read, pb::VariableReply::Read& reply) const;
  void TakeStep(const pb::JournalEntry::Step& step, const std::vector<pb::Change>& gradients);
  absl::Status LoadHead(const pb::VariablesHead& head);

  const Kernels* kernels_;
  uint64_t seed_;
  uint32_t partition_;
  int64_t sequence_ = 0;
  int64_t version_ = 0;
  std::map<std::string, VariableBlocks> variables_;
  std::map<uint64_t, pb::StagedWrite> staged_;  // By client.
  std::vector<pb::Change> gradients_;           // Since the last step.
  std::optional<pb::JournalState> journal_;

  std::optional<pb::VariablesHead> pinned_head_;
  std::vector<PinnedColumn> pinned_;
};

}  // namespace shoal

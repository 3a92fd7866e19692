#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/core/epoch_shape.h"
#include "lib/data/key_set.h"
#include "lib/model/layout.h"
#include "proto/control.pb.h"
#include "proto/ps.pb.h"

namespace shoal {

struct PsCall {
  std::string address;
  pb::PsRequest request;
  pb::PsReply reply;
};

// Splits a batch's pull or push into one call for each ps, and puts the replies together. Pure:
// the caller carries the calls. Reuse one to reuse its buffers.
class Exchange {
 public:
  // All partitions' answers to a push, as one.
  struct Verdict {
    int next = 0;  // The lowest index that any partition still needs from the task.
    bool stale = false;
    bool duplicate = false;  // Every partition already had it.
  };

  Exchange(uint64_t job_id, const pb::ModelLayout& layout, int partitions);

  // `keys` has a set for each table, and stays the same from a pull to its push. Under admission,
  // `uses` has a count for each of them.
  std::span<PsCall> PreparePull(const pb::Routes& routes, std::span<const KeySet> keys,
                                std::optional<int64_t> version, bool for_prediction);
  std::span<PsCall> PreparePush(const pb::Routes& routes, std::span<const KeySet> keys,
                                const BatchId& batch, int trained, int skipped,
                                const Parameters& gradient,
                                std::span<const std::vector<uint32_t>> uses = {});

  // Of the last pull.
  int64_t LowestVersion() const { return std::ranges::min(pulled_versions_); }

  // Once every call has its reply: the gravest refusal, if any. The two below need there to be
  // none.
  const pb::PsReply* Refusal() const;
  absl::Status FinishPull(std::span<const KeySet> keys, Parameters& weights);
  absl::StatusOr<Verdict> FinishPush() const;

 private:
  // Clears the calls and gives each its share of the keys, in the slice that `add_slice` adds.
  template <typename AddSlice>
  void Split(const pb::Routes& routes, std::span<const KeySet> keys, AddSlice add_slice);

  const uint64_t job_id_;
  const DenseBlocks dense_;
  std::vector<size_t> widths_;
  std::vector<PsCall> calls_;
  std::vector<int64_t> pulled_versions_;  // By partition.
};

}  // namespace shoal

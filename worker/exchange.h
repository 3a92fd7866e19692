#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/base/key_set.h"
#include "lib/model/damping.h"
#include "lib/model/kernels/kernels.h"
#include "lib/model/layout.h"
#include "lib/net/attachment.h"
#include "lib/spec/batch_id.h"
#include "proto/control.pb.h"
#include "proto/ps.pb.h"

namespace shoal {

struct PsCall {
  std::string address;
  pb::PsRequest request;
  pb::PsReply reply;
  // The attachments of those two. The first points into the gradients that were added.
  std::vector<std::span<const float>> gradients;
  Attachment weights;
};

// What one batch has to push.
struct BatchGradient {
  BatchId batch;
  int trained = 0;
  int skipped = 0;
  Contention contention;
  int rate_cuts = 0;
  // These two are only for a stream.
  std::optional<pb::BatchPlace> place;
  std::vector<double> score_sums;
  Parameters values;
  // By table, under admission: how often the batch uses each key.
  std::vector<std::vector<uint32_t>> uses;
};

// Splits the pushes and pulls of some batches into one call for each ps, and puts the replies
// together. Pure: the caller carries the calls. Reuse one to reuse its buffers.
//
// `keys` has a set for each table, and stays the same from a batch's pull to its push. Batches are
// pushed in the order in which they were pulled.
class Exchange {
 public:
  // All partitions' answers to a push, as one.
  struct Verdict {
    int next = 0;  // The lowest index that any partition still needs from the task.
    int64_t lag = 0;
    bool stale = false;
    bool gap = false;
    bool duplicate = false;  // Every partition already had it.
  };

  Exchange(uint64_t job_id, const pb::JobSpec& spec, const pb::ModelLayout& layout,
           const Kernels& kernels);

  // Begins new calls. The replies to the last ones are then gone.
  void Begin(const pb::Routes& routes);
  // The gradient is of weights from the last pulls that were taken. It must outlive the calls.
  void AddPush(std::span<const KeySet> keys, const BatchGradient& gradient);
  void AddPull(std::span<const KeySet> keys, std::optional<int64_t> version, bool for_prediction);
  std::span<PsCall> Finish();

  // Once every call has its reply: the gravest refusal, which is the highest, if any. The two below
  // need there to be none, and count in the order of adding.
  const pb::PsReply* Refusal() const;
  absl::StatusOr<Verdict> VerdictOn(int push) const;
  // Pulls are taken in order. Only the first brings the dense weights, and the others leave them as
  // they are.
  absl::Status TakePull(int pull, std::span<const KeySet> keys, Parameters& weights);

  // Of the last pulls that were taken.
  int64_t LowestVersion() const { return std::ranges::min(pulled_versions_); }

 private:
  // What is kept for the call to one ps.
  struct Share {
    pb::Slice slice;                // Only its partitions and their ownerships.
    size_t values_to_pull = 0;      // In the whole call.
    std::span<const float> pulled;  // The weights that are yet to be taken.
    std::vector<float> converted;   // With a narrow wire: the gradients, and then the weights.
  };

  // Calls visit(values) for each run of `parameters` that goes with a partition, in the order of an
  // attachment.
  template <typename SomeParameters, typename Visit>
  void ForEachPiece(int partition, std::span<const KeySet> keys, bool with_dense,
                    SomeParameters& parameters, Visit visit) const;
  // Gives the slice its ps's share of the keys.
  void Fill(size_t ps, std::span<const KeySet> keys, pb::Slice& slice) const;
  absl::Status OpenReply(const PsCall& call, Share& share);

  const uint64_t job_id_;
  const Kernels& kernels_;
  const bool narrows_;
  const DenseBlocks dense_;
  std::vector<size_t> widths_;
  std::vector<PsCall> calls_;
  std::vector<Share> shares_;             // By ps.
  std::vector<int64_t> pulled_versions_;  // By partition.

  // These three are of the present calls.
  int64_t number_ = 0;
  Serial routes_revision_ = 0;
  bool are_pulls_taken_ = false;
};

}  // namespace shoal

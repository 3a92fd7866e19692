#pragma once

#include <span>
#include <string>

#include "lib/evaluation/running_scores.h"
#include "proto/stream.pb.h"

namespace shoal {

// Decides whether a stream's model may be published, from how well it predicts each record before
// it learns from it. Pure.
//
// Each head's records are judged in blocks, against the course of the last good ones. A block
// breaks away if its loss, its calibration or its labels' mean is far from theirs: by more than a
// fixed margin, by more than chance allows, and by more than the course itself jumps about. The
// labels count too, since a model soon learns wrong ones and then looks well again. While the gate
// is shut the course stands still, and it opens after some blocks in a row that are back on it.
class Gate {
 public:
  // `scores` must outlive this. `sums` are those of the checkpoint that `state` was stored with.
  Gate(const RunningScores& scores, pb::Gate state, std::span<const double> sums);

  // Begins a binary head's course, as if its labels' mean had been `share` and had been predicted.
  void Expect(size_t head, double share);

  // Takes the sums of all records so far. Those that are no further than before change nothing.
  void Observe(std::span<const double> sums);

  // Why the model is held back. Empty if it is not.
  std::string Objection() const;
  const pb::Gate& state() const { return state_; }

 private:
  const RunningScores* scores_;
  pb::Gate state_;
};

}  // namespace shoal

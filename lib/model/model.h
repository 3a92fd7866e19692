#pragma once

#include <span>

#include "lib/data/batch.h"
#include "lib/data/key_set.h"
#include "lib/model/layout.h"

namespace shoal {

// What the training loop asks of any model. One instance serves one thread.
//
// `keys` has a set for each table, and `weights` holds a row for each key of each set.
class Model {
 public:
  virtual ~Model() = default;

  // The keys that a batch looks up in a table, one for each use.
  virtual std::span<const Key> Uses(const Batch& batch, int table) const = 0;

  // One score for each record, valid until the next call.
  virtual std::span<const float> Score(const Batch& batch, std::span<const KeySet> keys,
                                       const Parameters& weights) = 0;

  // Sets `gradient` to that of the batch's summed loss times `scale`, and returns that loss.
  virtual double Differentiate(const Batch& batch, std::span<const KeySet> keys,
                               const Parameters& weights, float scale, Parameters& gradient) = 0;
};

}  // namespace shoal

#pragma once

#include <vector>

#include "lib/base/key_set.h"

namespace shoal {

// The weights of one version of a model, to predict with. Threads may share it.
class WeightSource {
 public:
  virtual ~WeightSource() = default;

  virtual const std::vector<float>& dense() const = 0;
  // A row for each key. One that was never trained is zeros.
  virtual void Read(int table, const KeySet& keys, std::vector<float>& rows) const = 0;
  // In any table.
  virtual bool HasRow(Key key) const = 0;
};

}  // namespace shoal

#pragma once

#include <string>
#include <vector>

#include "proto/checkpoint.pb.h"
#include "serve/weight_source.h"

namespace shoal {

// The weights that answer one request from its start to its end, and which checkpoint they are.
class ServedWeights : public WeightSource {
 public:
  struct Facts {
    uint64_t update;  // From 1. It rises with each checkpoint that is served.
    std::string job;
    pb::Checkpoint checkpoint;  // Without its snapshots.
    std::vector<float> dense;
  };

  virtual const Facts& facts() const = 0;
  const std::vector<float>& dense() const final { return facts().dense; }
};

}  // namespace shoal

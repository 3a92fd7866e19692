#pragma once

#include <cstdint>
#include <vector>

#include "proto/model.pb.h"
#include "shoal/model.h"

namespace shoal {

// Measures how much a batch's records have in common: for each id of a record, the root of how
// often the batch uses it, summed over the record and averaged over the batch. Clicks with dozens
// of popular ids each come to over 100, and ratings of one user and one item to about 3.
class CrowdingMeter {
 public:
  explicit CrowdingMeter(const pb::ModelLayout& layout);

  float Measure(const Batch& batch, const Parameters& weights);

 private:
  std::vector<int> embedding_tables_;
  std::vector<uint32_t> uses_;
};

}  // namespace shoal

#pragma once

#include <vector>

#include "proto/model.pb.h"
#include "proto/spec.pb.h"
#include "shoal/model.h"
#include "worker/row_uses.h"

namespace shoal {

// Measures how much a batch's records have in common: for each id of a record, the root of how
// often the batch uses it, summed over the record and averaged over the batch. Clicks with dozens
// of popular ids each come to over 100, and ratings of one user and one item to about 3.
class CrowdingMeter {
 public:
  CrowdingMeter(const pb::ModelSpec& model, const pb::ModelLayout& layout);

  float Measure(const Batch& batch, RowUses& uses) const;

 private:
  float share_;
  std::vector<int> embedding_tables_;
};

}  // namespace shoal

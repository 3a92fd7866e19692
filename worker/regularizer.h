#pragma once

#include <map>
#include <vector>

#include "proto/model.pb.h"
#include "proto/spec.pb.h"
#include "shoal/model.h"
#include "worker/row_uses.h"

namespace shoal {

// What is done to a batch's gradient before it is pushed: L2 is added, and then it is clipped.
class Regularizer {
 public:
  Regularizer(const pb::JobSpec& spec, const pb::ModelLayout& layout);

  // `scale` is that of the gradient.
  void Apply(int records, float scale, const Parameters& weights, RowUses& uses,
             Parameters& gradient) const;

 private:
  struct Penalty {
    int table;  // Negative for dense weights.
    size_t begin;
    size_t size;
    size_t stride;
    float l2;
  };

  // Except those of buffers, which are no gradients.
  template <typename Visit>
  void ForEachValue(Parameters& gradient, Visit visit) const;
  void Clip(Parameters& gradient) const;

  std::vector<Penalty> penalties_;
  std::map<ptrdiff_t, ptrdiff_t> buffers_;  // Their sizes, by where they begin.
  float clip_value_;                        // These two are 0 if unset.
  double clip_norm_;
};

}  // namespace shoal

#pragma once

#include <vector>

#include "lib/model/layers/graph.h"

namespace shoal {

// When records share a context, most columns of a layer's input are the same in every row. What
// those add to a product is worked out once, and joins the bias.
class SharedColumns {
 public:
  // Returns a smaller product with the same result, if there is one. Neither operand may be
  // transposed. It is valid until the next call.
  Product TakeOut(Product product, const Kernels& kernels);

 private:
  struct Run {
    size_t begin;
    size_t end;
  };

  // Leaves in `shared_` the columns in which every row of A has the bits of the first.
  void FindShared(const Product& product);

  std::vector<Run> shared_;
  std::vector<Run> scratch_;
  std::vector<float> a_;
  std::vector<float> b_;
  std::vector<float> bias_;
};

}  // namespace shoal

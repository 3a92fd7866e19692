#pragma once

#include <vector>

#include "shoal/model_server.h"

namespace shoal::sim {

inline Optimizer SgdAtRateOne() { return {.type = "sgd", .learning_rate = 1}; }

inline Tensor Filled(size_t rows, float value) {
  return Tensor::Of({static_cast<int64_t>(rows)}, std::vector(rows, value));
}

// Under SgdAtRateOne() and gradients of -1, an id's row counts the backward passes that have been
// applied to it.
class CountingSubModel : public SubModel {
 public:
  absl::Status Declare(Client& client) override {
    SHOAL_ASSIGN_OR_RETURN(passes_,
                           client.Declare({"passes", Type::kFloat32, {0}, Kind::kHashed64}));
    return absl::OkStatus();
  }

  absl::StatusOr<Tensor> Forward(Client& /*client*/, const std::vector<int64_t>& ids) override {
    return passes_.Pull({ids.begin(), ids.end()});
  }

  absl::StatusOr<Gradients> Backward(Client& /*client*/, const std::vector<int64_t>& ids,
                                     const Tensor& row_gradients) override {
    Gradients gradients;
    gradients.Add(passes_.name(), {ids.begin(), ids.end()}, row_gradients);
    return gradients;
  }

 private:
  Variable passes_;
};

}  // namespace shoal::sim

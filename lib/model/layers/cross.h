#pragma once

#include <span>
#include <vector>

#include "lib/model/layers/mlp.h"

namespace shoal {

// The cross network of Deep & Cross: each layer turns x into x0 (x . w) + b + x, where x0 is the
// input, and the last is weighed into the scores. For one thread.
class CrossNetwork {
 public:
  CrossNetwork(const Kernels& kernels, size_t inputs, int layers, size_t outputs);

  void Declare(std::vector<Weights>& dense) const;
  size_t weight_count() const { return OffsetOf(layers_.size()) + top_.weight_count(); }

  // `input` must stay as it is until Backward().
  void AddScores(const float* weights, const float* input, std::span<float> scores);

  // Sets `gradients`, and returns those of the input.
  std::span<const float> Backward(const float* weights, std::span<const float> score_gradients,
                                  float* gradients);

 private:
  struct Layer {
    Mlp dot;
    std::vector<float> dots;  // By record, and then their gradients.
    std::vector<float> result;
  };

  // Of a layer's w, which its b follows.
  size_t OffsetOf(size_t layer) const { return 2 * inputs_ * layer; }

  const Kernels& kernels_;
  const size_t inputs_;
  const size_t outputs_;
  std::vector<Layer> layers_;
  Mlp top_;
  const float* input_ = nullptr;
  std::vector<float> upstream_;
  std::vector<float> input_gradients_;
};

}  // namespace shoal

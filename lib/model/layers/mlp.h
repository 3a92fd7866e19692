#pragma once

#include <span>
#include <string>
#include <vector>

#include "lib/model/kernels/kernels.h"
#include "shoal/model.h"

namespace shoal {

// Hidden layers with bias and ReLU, then outputs without either. With no hidden layers it is a
// weighted sum. It holds activations but no weights, and is for one thread.
class Mlp {
 public:
  Mlp(const Kernels& kernels, size_t inputs, std::span<const int> hidden, size_t outputs);

  // Adds its variables, in the order in which `weights` and `gradients` hold them.
  void Declare(const std::string& name, Part part, std::vector<Weights>& dense) const;
  size_t weight_count() const { return weight_count_; }

  // For the hidden layers' products from now on.
  void UseBfloat16(bool wanted) { bfloat16_ = wanted; }

  // `input` has a row for each row of scores, and must stay as it is until Backward().
  void AddScores(const float* weights, const float* input, std::span<float> scores);

  // Sets `gradients`. `input_gradients` is shaped like the input, and may be the input itself;
  // its first `input_columns` columns are set.
  void Backward(const float* weights, std::span<const float> score_gradients, float* gradients,
                float* input_gradients, size_t input_columns);

 private:
  struct Layer {
    size_t inputs;
    size_t outputs;
    size_t offset;  // Of the inputs x outputs matrix. A hidden layer's bias follows it.
    std::vector<float> activations;  // Backward() turns these into their gradients.
  };

  void Multiply(const Product& product);

  const Kernels& kernels_;
  std::vector<Layer> layers_;
  size_t weight_count_ = 0;
  bool bfloat16_ = false;
  const float* input_ = nullptr;
  std::vector<float> scratch_;
};

}  // namespace shoal

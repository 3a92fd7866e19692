#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lib/model/kernels/kernels.h"
#include "lib/model/layers/onnx_writer.h"
#include "lib/model/layers/signal.h"
#include "shoal/model.h"

namespace shoal {

// One batch on its way through the layers. It has at least one record.
struct Pass {
  size_t records() const { return batch.weights.size(); }

  const Batch& batch;
  const Parameters& weights;
  bool is_training = false;
  bool rounds_products = false;  // Hidden layers may use bfloat16.
  bool has_context = false;      // Many inputs are likely the same in all records.
};

// A step of a model: its forward pass, its gradient and its ONNX form. It declares its weights as
// it is made, holds none of their values, and is for one thread.
class Layer {
 public:
  explicit Layer(Axis axis) : output(std::move(axis)) {}
  virtual ~Layer() = default;

  virtual void Forward(const Pass& pass) = 0;

  // From the output's gradient, adds to those of the inputs and of the layer's weights.
  virtual void Backward(const Pass& pass, Parameters& gradient) = 0;

  // Returns the output, given that the inputs have their `onnx`.
  virtual OnnxWriter::Value Export(OnnxWriter& onnx) = 0;

  Signal output;
};

// A dense variable that a layer has declared.
struct DenseVariable {
  const float* In(const Parameters& weights) const { return weights.dense.data() + offset; }
  float* In(Parameters& gradient) const { return gradient.dense.data() + offset; }

  std::string name;
  size_t offset = 0;
};

// Layers, each of which reads only earlier ones. Their order is that of their weights, and so is
// part of the stored format.
class Graph {
 public:
  explicit Graph(const Kernels& kernels) : kernels_(kernels) {}

  // A layer's constructor takes the graph, and then these arguments.
  template <typename Kind, typename... Arguments>
  Kind& Emplace(Arguments&&... arguments) {
    (CountReader(arguments), ...);
    auto layer = std::make_unique<Kind>(*this, std::forward<Arguments>(arguments)...);
    return static_cast<Kind&>(*layers_.emplace_back(std::move(layer)));
  }
  template <typename Kind, typename... Arguments>
  Signal& Add(Arguments&&... arguments) {
    return Emplace<Kind>(std::forward<Arguments>(arguments)...).output;
  }

  // The variable's shape is made from `axes`.
  DenseVariable Declare(Weights weights, std::vector<Axis> axes);

  const Kernels& kernels() const { return kernels_; }
  void Multiply(const Product& product);
  size_t size() const { return layers_.size(); }

  const std::vector<Weights>& dense() const { return dense_; }
  // By the name of a dense variable.
  const std::map<std::string, std::vector<Axis>>& axes() const { return axes_; }

  // The last layer's output is the graph's.
  Signal& output() const { return layers_.back()->output; }
  void Forward(const Pass& pass);
  void Backward(const Pass& pass, Parameters& gradient);
  OnnxWriter::Value Export(OnnxWriter& onnx);

 private:
  template <typename Argument>
  static void CountReader(Argument& argument) {
    if constexpr (std::is_same_v<Argument, Signal>) ++argument.readers;
    if constexpr (std::is_same_v<std::remove_const_t<Argument>, Signals>) {
      for (Signal* signal : argument) ++signal->readers;
    }
  }

  const Kernels& kernels_;
  std::vector<std::unique_ptr<Layer>> layers_;
  std::vector<Weights> dense_;
  size_t dense_size_ = 0;
  std::map<std::string, std::vector<Axis>> axes_;
  std::vector<float> scratch_;
};

}  // namespace shoal

#include "lib/model/layers/graph.h"

#include <algorithm>
#include <utility>

namespace shoal {

DenseVariable Graph::Declare(Weights weights, std::vector<Axis> axes) {
  for (const Axis& axis : axes) weights.shape.push_back(static_cast<int64_t>(WidthOf(axis)));
  axes_[weights.name] = std::move(axes);
  const Weights& declared = dense_.emplace_back(std::move(weights));
  return {declared.name, std::exchange(dense_size_, dense_size_ + declared.size())};
}

void Graph::Multiply(const Product& product) {
  scratch_.resize(std::max(scratch_.size(), ProductScratch(product)));
  kernels_.multiply(product, scratch_.data());
}

void Graph::Forward(const Pass& pass) {
  for (const auto& layer : layers_) layer->Forward(pass);
}

void Graph::Backward(const Pass& pass, Parameters& gradient) {
  for (size_t i = layers_.size(); i-- > 0;) layers_[i]->Backward(pass, gradient);
}

OnnxWriter::Value Graph::Export(OnnxWriter& onnx) {
  for (const auto& layer : layers_) layer->output.onnx = layer->Export(onnx);
  return output().onnx;
}

}  // namespace shoal

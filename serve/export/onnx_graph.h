#pragma once

#include <map>
#include <string>
#include <variant>
#include <vector>

#include "proto/onnx.pb.h"
#include "serve/export/new_folder.h"
#include "shoal/tensor.h"

namespace shoal {

// Builds an ONNX model node by node.
class OnnxGraph {
 public:
  using Value = std::string;
  // Each is a number, or a name for one that the caller chooses.
  using Extents = std::vector<std::variant<int64_t, std::string>>;

  explicit OnnxGraph(const std::string& name);

  Value Input(const std::string& name, Type type, const Extents& extents);
  void Output(const std::string& name, const Value& value, const Extents& extents);

  // `source` gives the values, and must stay valid until Write().
  Value Weights(const std::string& name, Type type, const Shape& shape, ByteSource source);

  template <typename T>
  Value Constant(const std::vector<T>& values, const Shape& shape) {
    return Constant(Tensor::Of(shape, values));
  }
  template <typename T>
  Value List(const std::vector<T>& values) {
    return Constant(values, {std::ssize(values)});
  }
  template <typename T>
  Value Scalar(T value) {
    return Constant(std::vector{value}, {});
  }
  Value Constant(const Tensor& tensor);

  Value Node(const std::string& op, const std::vector<Value>& inputs,
             const std::map<std::string, int64_t>& attributes = {});

  Value Cast(const Value& value, Type type);
  Value Sum(const Value& value, int64_t axis);
  Value Unsqueeze(const Value& value, int64_t axis);
  // One value alone is returned as it is.
  Value Concat(const std::vector<Value>& values, int64_t axis);

  // Writes `file`, with the weights that do not fit in it beside it. Returns the files' names.
  absl::StatusOr<std::vector<std::string>> Write(NewFolder& folder, const std::string& file);

 private:
  struct Pending {
    int initializer;
    size_t bytes;
    ByteSource source;
  };

  onnx::TensorProto& AddInitializer(const std::string& name, Type type, const Shape& shape);
  Value NewName(const std::string& kind) { return kind + "_" + std::to_string(names_++); }

  onnx::ModelProto model_;
  onnx::GraphProto& graph_ = *model_.mutable_graph();
  std::vector<Pending> weights_;
  int names_ = 0;
};

}  // namespace shoal

#include "serve/export/onnx_graph.h"

#include <numeric>

#include "lib/base/status.h"

namespace shoal {
namespace {

constexpr int kIrVersion = 8;
constexpr int kOperatorSet = 17;

// A message cannot pass 2 GB, and what is in it is copied as it is written and read.
constexpr size_t kMostInlineBytes = 16 << 20;
// So that a reader can map the weights on any system.
constexpr size_t kAlignment = 64 << 10;

onnx::TensorProto::DataType OnnxTypeOf(Type type) {
  SHOAL_CHECK(type == Type::kInt64 || type == Type::kFloat32 || type == Type::kFloat64);
  if (type == Type::kInt64) return onnx::TensorProto::INT64;
  return type == Type::kFloat32 ? onnx::TensorProto::FLOAT : onnx::TensorProto::DOUBLE;
}

void Declare(const std::string& name, Type type, const OnnxGraph::Extents& extents,
             onnx::ValueInfoProto& info) {
  info.set_name(name);
  onnx::TypeProto::Tensor& tensor = *info.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(OnnxTypeOf(type));
  for (const auto& extent : extents) {
    auto& dimension = *tensor.mutable_shape()->add_dim();
    if (const auto* fixed = std::get_if<int64_t>(&extent)) {
      dimension.set_dim_value(*fixed);
    } else {
      dimension.set_dim_param(std::get<std::string>(extent));
    }
  }
}

void PlaceOutside(const std::string& file, size_t offset, size_t bytes, onnx::TensorProto& tensor) {
  tensor.set_data_location(onnx::TensorProto::EXTERNAL);
  for (const auto& [key, value] :
       {std::pair("location", file), std::pair("offset", std::to_string(offset)),
        std::pair("length", std::to_string(bytes))}) {
    onnx::StringStringEntryProto& entry = *tensor.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
}

}  // namespace

OnnxGraph::OnnxGraph(const std::string& name) {
  model_.set_ir_version(kIrVersion);
  model_.set_producer_name("shoal");
  onnx::OperatorSetIdProto& operators = *model_.add_opset_import();
  operators.set_domain("");
  operators.set_version(kOperatorSet);
  graph_.set_name(name);
}

OnnxGraph::Value OnnxGraph::Input(const std::string& name, Type type, const Extents& extents) {
  Declare(name, type, extents, *graph_.add_input());
  return name;
}

void OnnxGraph::Output(const std::string& name, const Value& value, const Extents& extents) {
  Node("Identity", {value});
  graph_.mutable_node()->rbegin()->set_output(0, name);
  Declare(name, Type::kFloat32, extents, *graph_.add_output());
}

OnnxGraph::Value OnnxGraph::Weights(const std::string& name, Type type, const Shape& shape,
                                    ByteSource source) {
  const size_t bytes =
      SizeOf(type) * std::reduce(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
  weights_.push_back({graph_.initializer_size(), bytes, std::move(source)});
  return AddInitializer(name, type, shape).name();
}

OnnxGraph::Value OnnxGraph::Constant(const Tensor& tensor) {
  onnx::TensorProto& made = AddInitializer(NewName("constant"), tensor.type(), tensor.shape());
  made.set_raw_data(tensor.bytes());
  return made.name();
}

OnnxGraph::Value OnnxGraph::Node(const std::string& op, const std::vector<Value>& inputs,
                                 const std::map<std::string, int64_t>& attributes) {
  onnx::NodeProto& node = *graph_.add_node();
  node.set_op_type(op);
  node.set_name(NewName(op));
  node.mutable_input()->Add(inputs.begin(), inputs.end());
  node.add_output(node.name());
  for (const auto& [name, number] : attributes) {
    onnx::AttributeProto& attribute = *node.add_attribute();
    attribute.set_name(name);
    attribute.set_type(onnx::AttributeProto::INT);
    attribute.set_i(number);
  }
  return node.name();
}

OnnxGraph::Value OnnxGraph::Cast(const Value& value, Type type) {
  return Node("Cast", {value}, {{"to", OnnxTypeOf(type)}});
}

OnnxGraph::Value OnnxGraph::Sum(const Value& value, int64_t axis) {
  return Node("ReduceSum", {value, List(Shape{axis})}, {{"keepdims", 0}});
}

OnnxGraph::Value OnnxGraph::Unsqueeze(const Value& value, int64_t axis) {
  return Node("Unsqueeze", {value, List(Shape{axis})});
}

OnnxGraph::Value OnnxGraph::Concat(const std::vector<Value>& values, int64_t axis) {
  return values.size() == 1 ? values.front() : Node("Concat", values, {{"axis", axis}});
}

absl::StatusOr<std::vector<std::string>> OnnxGraph::Write(NewFolder& folder,
                                                          const std::string& file) {
  std::ranges::sort(weights_, {},
                    [](const Pending& one) { return std::pair(one.bytes, one.initializer); });
  std::span<const Pending> rest = weights_;
  for (size_t inside = 0; !rest.empty() && (inside += rest[0].bytes) <= kMostInlineBytes;
       rest = rest.subspan(1)) {
    std::string& raw = *graph_.mutable_initializer(rest[0].initializer)->mutable_raw_data();
    SHOAL_RETURN_IF_ERROR(rest[0].source([&](std::string_view bytes) {
      raw += bytes;
      return absl::OkStatus();
    }));
  }
  std::vector<std::string> files = {file};
  const auto write_the_rest = [&](const ByteSink& sink) {
    for (size_t offset = 0; const Pending& weights : rest) {
      const size_t gap = -offset % kAlignment;
      PlaceOutside(files.back(), offset + gap, weights.bytes,
                   *graph_.mutable_initializer(weights.initializer));
      SHOAL_RETURN_IF_ERROR(sink(std::string(gap, '\0')));
      SHOAL_RETURN_IF_ERROR(weights.source(sink));
      offset += gap + weights.bytes;
    }
    return absl::OkStatus();
  };
  if (!rest.empty())
    SHOAL_RETURN_IF_ERROR(folder.Stream(files.emplace_back(file + ".data"), write_the_rest));
  std::string encoded;
  if (!model_.SerializeToString(&encoded))
    return Invalid("the graph is over ONNX's 2 GB, even without its weights; use safetensors");
  SHOAL_RETURN_IF_ERROR(folder.Write(file, encoded));
  return files;
}

onnx::TensorProto& OnnxGraph::AddInitializer(const std::string& name, Type type,
                                             const Shape& shape) {
  onnx::TensorProto& tensor = *graph_.add_initializer();
  tensor.set_name(name);
  tensor.set_data_type(OnnxTypeOf(type));
  tensor.mutable_dims()->Add(shape.begin(), shape.end());
  return tensor;
}

}  // namespace shoal

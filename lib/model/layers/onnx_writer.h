#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace shoal {

// What a layer says its arithmetic to, in ONNX's operators. The file is the exporter's concern.
class OnnxWriter {
 public:
  using Value = std::string;
  using Integers = std::vector<int64_t>;

  // What the features have in one variable of a table. Another table's features have zeros.
  struct Rows {
    Value by_feature;     // [records, features, width]
    Value by_key;         // [records, features, list length, width], weighed, and without buckets.
    Value key_weights;    // [records, features, list length, 1], which is 0 in an empty slot.
    Value by_absent_key;  // [records, centred indices, width], weighed. Empty if none is centred.
  };

  virtual ~OnnxWriter() = default;

  virtual Value Node(const std::string& op, const std::vector<Value>& inputs,
                     const std::map<std::string, int64_t>& attributes) = 0;
  virtual Value Scalar(float value) = 0;
  virtual Value List(const Integers& values) = 0;

  // A dense variable. With `count`, so many of one value each from that one on, as one list.
  virtual Value Weights(const std::string& name, int64_t count) = 0;
  virtual Value Numbers() = 0;  // [records, numerics]
  virtual Rows LookUp(const std::string& variable) = 0;

  Value Op(const std::string& op, const std::vector<Value>& inputs) { return Node(op, inputs, {}); }
  Value Dense(const std::string& name) { return Weights(name, 0); }
  Value Sum(const Value& value, int64_t axis) {
    return Node("ReduceSum", {value, List({axis})}, {{"keepdims", 0}});
  }
  Value Unsqueeze(const Value& value, int64_t axis) {
    return Op("Unsqueeze", {value, List({axis})});
  }
  Value Concat(const std::vector<Value>& values, int64_t axis) {
    return values.size() == 1 ? values.front() : Node("Concat", values, {{"axis", axis}});
  }
  // Along the axis after the records'.
  Value Pick(const Value& value, const Integers& positions) {
    return Node("Gather", {value, List(positions)}, {{"axis", 1}});
  }
};

}  // namespace shoal

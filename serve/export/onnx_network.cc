// The built-in models of lib/model/network.cc as ONNX graphs. A layout shows which terms one has.
#include "absl/strings/str_cat.h"
#include "lib/base/status.h"
#include "lib/spec/spec.h"
#include "serve/export/description.h"
#include "serve/export/onnx_features.h"
#include "serve/export/writers.h"

namespace shoal {
namespace {

using Value = OnnxGraph::Value;

class OnnxNetwork {
 public:
  explicit OnnxNetwork(const SavedModel& model)
      : model_(model),
        places_(PlacesOf(model.layout())),
        outputs_(static_cast<int64_t>(model.objective().outputs)),
        graph_(model.commit_record().job().metadata().name()),
        table_(model, graph_),
        features_(model, graph_, table_) {}

  absl::StatusOr<std::vector<std::string>> Write(NewFolder& folder) {
    if (features_.with_rows() == 0 && features_.numbers().empty())
      return Invalid("the model has met no feature, so a graph of it would have no input");
    graph_.Output("predictions", Link(graph_.Node("Sum", Terms())), {"records", outputs_});
    return graph_.Write(folder, "model.onnx");
  }

 private:
  std::vector<Value> Terms() {
    std::vector<Value> terms;
    std::vector<Value> inputs;
    if (features_.with_rows() > 0 && Has("ids/weights"))
      terms.push_back(graph_.Sum(LookUp("ids/weights").by_feature, 1));
    if (features_.with_rows() > 0 && Has("ids/embeddings")) {
      const OnnxFeatures::Rows rows = LookUp("ids/embeddings");
      if (HasPairs(model_.spec().model())) terms.push_back(Pairs(rows));
      if (HasHiddenLayers(model_.spec().model()))
        inputs.push_back(graph_.Node("Flatten", {rows.by_feature}));
    }
    if (HasHiddenLayers(model_.spec().model())) {
      if (!features_.numbers().empty()) inputs.push_back(features_.numbers());
      const Value input = graph_.Concat(inputs, 1);
      terms.push_back(Deep(input));
      if (Has("cross/output/weights")) terms.push_back(Cross(input));
    }
    if (Has("numeric/weights")) terms.push_back(Times(features_.numbers(), "numeric/weights"));
    if (model_.spec().model().bias()) terms.push_back(Bias());
    return terms;
  }

  // The sum of all pairs' products is half of: the square of the sum, less the squares.
  Value Pairs(const OnnxFeatures::Rows& rows) {
    const auto squared = [&](const Value& value) { return graph_.Node("Mul", {value, value}); };
    const Value squares = model_.settings().sparse_format ? graph_.Sum(squared(rows.by_key), 2)
                                                          : squared(rows.by_feature);
    Value sum_of_squares = graph_.Sum(squares, 1);
    if (!rows.by_absent_key.empty())
      sum_of_squares =
          graph_.Node("Add", {sum_of_squares, graph_.Sum(squared(rows.by_absent_key), 1)});
    const Value twice =
        graph_.Node("Sub", {squared(graph_.Sum(rows.by_feature, 1)), sum_of_squares});
    const Value products = graph_.Node("Mul", {twice, graph_.Scalar(0.5F)});
    return Has("pairs/weights") ? Times(products, "pairs/weights")
                                : graph_.Unsqueeze(graph_.Sum(products, 1), 1);
  }

  Value Deep(Value x) {
    if (Has("deep/weights")) return Times(x, "deep/weights");
    for (int layer = 0;; ++layer) {
      const std::string weights = absl::StrCat("deep/", layer, "/weights");
      const std::string bias = absl::StrCat("deep/", layer, "/bias");
      x = Times(x, weights);
      if (!Has(bias)) return x;
      x = graph_.Node("Relu", {graph_.Node("Add", {x, Dense(bias)})});
    }
  }

  Value Cross(const Value& input) {
    Value x = input;
    for (int layer = 0; Has(absl::StrCat("cross/", layer, "/weights")); ++layer) {
      const std::string weights = absl::StrCat("cross/", layer, "/weights");
      const std::string bias = absl::StrCat("cross/", layer, "/bias");
      const Value dot = graph_.Node("MatMul", {x, graph_.Unsqueeze(Dense(weights), 1)});
      const Value crossed = graph_.Node("Mul", {input, dot});
      x = graph_.Node("Add", {graph_.Node("Add", {crossed, Dense(bias)}), x});
    }
    return Times(x, "cross/output/weights");
  }

  Value Bias() {
    if (outputs_ == 1) return Dense("bias");
    return DenseFrom("bias", places_.at("bias/0").offset, {outputs_}, outputs_);
  }

  Value Link(const Value& scores) {
    const Objective::Task task = model_.objective().task;
    if (task == Objective::Task::kRegression) return InLabelUnits(scores);
    if (task == Objective::Task::kMulticlass) return graph_.Node("Softmax", {scores});
    // A runtime's own Sigmoid may be too rough for small probabilities.
    const Value odds_against = graph_.Node("Exp", {graph_.Node("Neg", {scores})});
    return graph_.Node("Reciprocal", {graph_.Node("Add", {odds_against, graph_.Scalar(1.0F)})});
  }

  Value InLabelUnits(const Value& scores) {
    const ModelSettings settings = model_.settings();
    if (settings.label_scales.empty()) return scores;
    std::vector<float> scales;
    scales.reserve(settings.label_scales.size());
    for (const ModelSettings::LabelScale& label : settings.label_scales)
      scales.push_back(label.scale);
    return graph_.Node("Add", {graph_.Node("Mul", {scores, graph_.List(scales)}),
                               graph_.List(settings.mean_scores)});
  }

  bool Has(const std::string& name) const { return places_.contains(name); }

  OnnxFeatures::Rows LookUp(const std::string& name) {
    return features_.LookUp(table_.Weights(name, places_.at(name)));
  }

  Value Times(const Value& x, const std::string& name) {
    return graph_.Node("MatMul", {x, Dense(name)});
  }

  Value Dense(const std::string& name) {
    const auto& [variable, table, offset] = places_.at(name);
    return DenseFrom(name, offset, {variable->shape().begin(), variable->shape().end()},
                     SizeOf(*variable));
  }

  Value DenseFrom(const std::string& name, size_t offset, const Shape& shape, size_t size) {
    return graph_.Weights(name, Type::kFloat32, shape,
                          [values = BytesAt(&model_.dense()[offset], size)](const ByteSink& sink) {
                            return sink(values);
                          });
  }

  const SavedModel& model_;
  const std::map<std::string, VariablePlace> places_;
  const int64_t outputs_;
  OnnxGraph graph_;
  OnnxTable table_;
  OnnxFeatures features_;
};

}  // namespace

absl::Status WriteOnnx(const SavedModel& model, NewFolder& folder,
                       nlohmann::ordered_json& description) {
  if (IsUsersModel(model.spec())) {
    return Invalid(
        "only a built-in model can be written as ONNX, and this is a %s one, whose arithmetic is "
        "in its own code; use --format safetensors or text for its weights",
        pb::ModelSpec::Type_Name(model.spec().model().type()));
  }
  SHOAL_ASSIGN_OR_RETURN(const std::vector<std::string> files, OnnxNetwork(model).Write(folder));
  description["files"] = files;
  description["inputs"] = {
      {"numerics", "float32 [records, numerics]: as they are, with NaN for a missing one."},
      {"keys",
       "int64 [records, slots]: the same number of slots for each of the ids or fields in turn, "
       "with 0 in those that its list leaves empty. Without lists that is one key for each."},
      {"weights",
       "float32 [records, slots]: each key's weight or value, and 1 for a feature that has none. "
       "Only with a weightColumn, or with fields."}};
  return absl::OkStatus();
}

}  // namespace shoal

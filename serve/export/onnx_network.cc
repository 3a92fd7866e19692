// A built-in model as an ONNX graph: its features, what its layers say of themselves, and its link.
#include "lib/base/status.h"
#include "lib/model/heads.h"
#include "lib/model/network.h"
#include "lib/spec/spec.h"
#include "serve/export/onnx_features.h"
#include "serve/export/writers.h"

namespace shoal {
namespace {

class OnnxNetwork final : private OnnxWriter {
 public:
  explicit OnnxNetwork(const SavedModel& model)
      : model_(model),
        settings_(model.settings()),
        places_(PlacesOf(model.layout())),
        graph_(model.commit_record().job().metadata().name()),
        tables_(TablesOf(model, graph_)),
        features_(model, graph_, tables_) {}

  absl::StatusOr<std::vector<std::string>> Write(NewFolder& folder) {
    if (features_.with_rows() == 0 && features_.numbers().empty())
      return Invalid("the model has met no feature, so a graph of it would have no input");
    SHOAL_ASSIGN_OR_RETURN(const std::unique_ptr<Network> network, Network::Create(settings_));
    const Value scores = network->Export(*this);
    IsRetrieval(model_.spec()) ? OutputVectors(scores) : OutputPredictions(InLabelUnits(scores));
    return graph_.Write(folder, "model.onnx");
  }

 private:
  static std::vector<OnnxTable> TablesOf(const SavedModel& model, OnnxGraph& graph) {
    std::vector<OnnxTable> tables;
    tables.reserve(model.layout().tables_size());
    for (int t = 0; t < model.layout().tables_size(); ++t) tables.emplace_back(model, t, graph);
    return tables;
  }

  Value Node(const std::string& op, const std::vector<Value>& inputs,
             const std::map<std::string, int64_t>& attributes) override {
    return graph_.Node(op, inputs, attributes);
  }
  Value Scalar(float value) override { return graph_.Scalar(value); }
  Value List(const Integers& values) override { return graph_.List(values); }
  Value Numbers() override { return features_.numbers(); }

  Value Weights(const std::string& name, int64_t count) override {
    const auto& [variable, table, offset] = places_.at(name);
    const Shape shape =
        count > 0 ? Shape{count} : Shape(variable->shape().begin(), variable->shape().end());
    const std::string_view values =
        BytesAt(&model_.dense()[offset], count > 0 ? count : SizeOf(*variable));
    return graph_.Weights(name, Type::kFloat32, shape,
                          [values](const ByteSink& sink) { return sink(values); });
  }

  Rows LookUp(const std::string& variable) override {
    const auto [entry, is_new] = looked_up_.try_emplace(variable);
    if (const VariablePlace& place = places_.at(variable); is_new)
      entry->second = features_.LookUp(place.table, tables_[place.table].Weights(variable, place));
    return entry->second;
  }

  Value Stretch(const Value& all, size_t first, size_t count) {
    return Op("Slice", {all, List({static_cast<int64_t>(first)}),
                        List({static_cast<int64_t>(first + count)}), List({1})});
  }

  void OutputVectors(const Value& both) {
    const size_t dim = settings_.embedding_dim;
    const Value query = Stretch(both, 0, dim);
    const Value candidate = Stretch(both, dim, dim);
    graph_.Output("predictions", Unsqueeze(Sum(Op("Mul", {query, candidate}), 1), 1),
                  {"records", 1});
    graph_.Output("query", query, {"records", static_cast<int64_t>(dim)});
    graph_.Output("candidate", candidate, {"records", static_cast<int64_t>(dim)});
  }

  void OutputPredictions(const Value& scores) {
    const std::vector<HeadView> heads = HeadsOf(settings_.objective);
    std::vector<Value> predictions;
    for (const HeadView& head : heads) {
      const Value own = Link(
          head.objective.task,
          heads.size() == 1 ? scores : Stretch(scores, head.first_output, head.objective.outputs));
      predictions.push_back(head.given < 0 ? own : Op("Mul", {own, predictions[head.given]}));
    }
    graph_.Output("predictions", Concat(predictions, 1),
                  {"records", static_cast<int64_t>(settings_.objective.outputs)});
  }

  Value Link(Objective::Task task, const Value& scores) {
    if (task == Objective::Task::kRegression) return scores;
    if (task == Objective::Task::kMulticlass) return Op("Softmax", {scores});
    // A runtime's own Sigmoid may be too rough for small probabilities.
    return Op("Reciprocal", {Op("Add", {Op("Exp", {Op("Neg", {scores})}), Scalar(1)})});
  }

  Value InLabelUnits(const Value& sums) {
    if (settings_.label_scales.empty()) return sums;
    std::vector<float> scales(settings_.label_scales.size());
    std::ranges::transform(settings_.label_scales, scales.begin(),
                           &ModelSettings::LabelScale::scale);
    std::vector<float> means(scales.size());
    LabelUnits(settings_).ToScores(means);
    return Op("Add", {Op("Mul", {sums, graph_.List(scales)}), graph_.List(means)});
  }

  const SavedModel& model_;
  const ModelSettings settings_;
  const std::map<std::string, VariablePlace> places_;
  OnnxGraph graph_;
  std::vector<OnnxTable> tables_;
  OnnxFeatures features_;
  std::map<std::string, Rows> looked_up_;
};

}  // namespace

absl::Status WriteOnnx(const SavedModel& model, const ExportOptions& /*options*/, NewFolder& folder,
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

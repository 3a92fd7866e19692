#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lib/model/architectures.h"
#include "lib/model/in_batch_softmax.h"
#include "lib/model/label_units.h"

namespace shoal {

// A built-in model: its tables, its layers and its loss.
class Network final : public Model {
 public:
  static absl::StatusOr<std::unique_ptr<Network>> Create(const ModelSettings& settings);
  Network(ModelSettings settings, const Architecture& architecture, const Kernels& kernels);

  Layout Declare() const override { return {tables_.Declare(), graph_.dense()}; }
  std::span<const Key> Uses(const Batch& batch, int table) override {
    return tables_.Uses(batch, table);
  }
  absl::StatusOr<std::span<const float>> Score(const Batch& batch,
                                               const Parameters& weights) override;
  // For records that share most of their features, which are then worked on once. The scores differ
  // from those of Score() by rounding alone.
  std::span<const float> ScoreInContext(const Batch& batch, const Parameters& weights);
  absl::StatusOr<double> Differentiate(const Batch& batch, const Parameters& weights, float scale,
                                       Parameters& gradient) override;
  std::span<const float> LastScores() override;

  // By a variable's full name: what each of its dimensions stands for.
  std::map<std::string, std::vector<Axis>> Axes() const;

  // Returns the scores, but without the units of a regression's labels.
  OnnxWriter::Value Export(OnnxWriter& onnx) { return graph_.Export(onnx); }

 private:
  // Leaves the last layer's output in `scores_`.
  void Forward(const Pass& pass);

  const ModelSettings settings_;
  Tables tables_;
  Graph graph_;
  LabelUnits units_;
  InBatchSoftmax in_batch_;
  std::vector<float> scores_;  // And then their gradients.
};

}  // namespace shoal

#pragma once

#include <algorithm>

#include "shoal/model.h"
#include "tests/support/jobs.h"

namespace shoal::sim {

// Under SGD at rate 1, a row's weight counts the times that its record was trained, and an undamped
// dense weight rises by 1 for every record. Any batch that is lost or repeated shows.
class CountingModel final : public Model {
 public:
  // It has the variables of the built-in model, which the master declares.
  explicit CountingModel(const ModelSettings& settings)
      : layout_(ValueOf(MakeBuiltInModel(settings))->Declare()) {}

  Layout Declare() const override { return layout_; }

  absl::StatusOr<std::span<const float>> Score(const Batch& /*batch*/,
                                               const Parameters& weights) override {
    scores_.clear();
    for (const uint32_t row : weights.rows_used[0]) scores_.push_back(weights.tables[0][row]);
    return scores_;
  }

  absl::StatusOr<double> Differentiate(const Batch& batch, const Parameters& /*weights*/,
                                       float /*scale*/, Parameters& gradient) override {
    std::ranges::fill(gradient.tables[0], -1);
    std::ranges::fill(gradient.dense, -batch.size());
    return 0;
  }

 private:
  const Layout layout_;
  std::vector<float> scores_;
};

inline absl::StatusOr<std::unique_ptr<Model>> MakeCountingModel(const ModelSettings& settings) {
  return std::make_unique<CountingModel>(settings);
}

}  // namespace shoal::sim

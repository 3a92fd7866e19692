// A model of your own, on Shoal's tasks. It is arithmetic alone: Shoal reads the data, and keeps
// both of its promises.
//
// The score is a weight for each id, plus the dot product of the first feature's embedding with the
// sum of the others'. With arguments, it predicts instead: dot_product OUTPUT FILE...
#include <shoal/hooks.h>
#include <shoal/saved.h>
#include <shoal/worker.h>

#include <iostream>

namespace {

class DotProduct final : public shoal::Model {
 public:
  explicit DotProduct(const shoal::ModelSettings& settings)
      : objective_(settings.objective),
        features_(settings.id_features),
        dim_(settings.embedding_dim) {}

  shoal::Layout Declare() const override {
    const shoal::Weights embedding{
        "embedding", {static_cast<int64_t>(dim_)}, shoal::Part::kEmbeddings, /*radius=*/0.05F};
    return {.tables = {{"ids", {embedding, {"weight", {1}, shoal::Part::kWide}}}}, .dense = {}};
  }

  absl::StatusOr<std::span<const float>> Score(const shoal::Batch& batch,
                                               const shoal::Parameters& weights) override {
    if (!batch.ids.ends.empty())
      return absl::InvalidArgumentError("this model takes no lists of ids");
    const std::vector<float>& rows = weights.tables[0];
    scores_.assign(batch.size(), 0);
    ForEachUse(weights, [&](size_t record, size_t row, size_t first_row, bool is_first) {
      scores_[record] += rows[row + dim_];
      for (size_t i = 0; i < dim_ && !is_first; ++i)
        scores_[record] += rows[row + i] * rows[first_row + i];
    });
    return scores_;
  }

  absl::StatusOr<double> Differentiate(const shoal::Batch& batch, const shoal::Parameters& weights,
                                       float scale, shoal::Parameters& gradient) override {
    SHOAL_RETURN_IF_ERROR(Score(batch, weights).status());
    const double loss = objective_.Differentiate(batch, scale, scores_);
    const std::vector<float>& rows = weights.tables[0];
    std::vector<float>& sums = gradient.tables[0];
    ForEachUse(weights, [&](size_t record, size_t row, size_t first_row, bool is_first) {
      const float slope = scores_[record];
      sums[row + dim_] += slope;
      for (size_t i = 0; i < dim_ && !is_first; ++i) {
        sums[row + i] += slope * rows[first_row + i];
        sums[first_row + i] += slope * rows[row + i];
      }
    });
    return loss;
  }

 private:
  // With where the rows of that id, and of its record's first, begin.
  template <typename Visit>
  void ForEachUse(const shoal::Parameters& weights, Visit visit) const {
    const std::span<const uint32_t> used = weights.rows_used[0];
    for (size_t use = 0; use < used.size(); ++use) {
      const size_t feature = use % features_;
      visit(use / features_, used[use] * (dim_ + 1), used[use - feature] * (dim_ + 1),
            feature == 0);
    }
  }

  const shoal::Objective objective_;
  const size_t features_;
  const size_t dim_;
  std::vector<float> scores_;
};

absl::StatusOr<std::unique_ptr<shoal::Model>> MakeModel(const shoal::ModelSettings& settings) {
  if (settings.objective.outputs != 1)
    return absl::InvalidArgumentError("this model has one output");
  return std::make_unique<DotProduct>(settings);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3)
    return shoal::RunWorker(
        MakeModel, {shoal::LoggerHook({"version", "loss"}, "version {0}: loss {1}", 1000)});

  const absl::StatusOr<shoal::Tensor> predictions =
      shoal::PredictFiles(argv[1], MakeModel, {argv + 2, argv + argc});
  if (!predictions.ok()) {
    std::cerr << predictions.status() << "\n";
    return 1;
  }
  for (const float prediction : predictions->values<float>()) std::cout << prediction << "\n";
}

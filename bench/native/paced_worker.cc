// A worker whose built-in model takes a fixed time for each batch. Many of them then fit on a few
// cores, and all have a batch in flight at every moment, as the workers of a real cluster do.
#include <chrono>
#include <memory>
#include <thread>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/time/time.h"
#include "lib/base/status.h"
#include "shoal/worker.h"

ABSL_FLAG(std::string, model, "fm", "the built-in model's type");
ABSL_FLAG(absl::Duration, pace, absl::Milliseconds(50), "how long a batch's arithmetic takes");

namespace shoal {
namespace {

class Paced final : public Model {
 public:
  explicit Paced(std::unique_ptr<Model> model) : model_(std::move(model)) {}

  Layout Declare() const override { return model_->Declare(); }

  std::span<const Key> Uses(const Batch& batch, int table) override {
    return model_->Uses(batch, table);
  }

  absl::StatusOr<std::span<const float>> Score(const Batch& batch,
                                               const Parameters& weights) override {
    return model_->Score(batch, weights);
  }

  absl::StatusOr<double> Differentiate(const Batch& batch, const Parameters& weights, float scale,
                                       Parameters& gradient) override {
    const auto due =
        std::chrono::steady_clock::now() + absl::ToChronoNanoseconds(absl::GetFlag(FLAGS_pace));
    absl::StatusOr<double> loss = model_->Differentiate(batch, weights, scale, gradient);
    std::this_thread::sleep_until(due);
    return loss;
  }

 private:
  const std::unique_ptr<Model> model_;
};

absl::StatusOr<std::unique_ptr<Model>> MakePaced(ModelSettings settings) {
  settings.type = absl::GetFlag(FLAGS_model);
  SHOAL_ASSIGN_OR_RETURN(std::unique_ptr<Model> model, MakeBuiltInModel(settings));
  return std::make_unique<Paced>(std::move(model));
}

}  // namespace
}  // namespace shoal

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  return shoal::RunWorker(shoal::MakePaced);
}

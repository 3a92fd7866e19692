// An estimator on a reader of your own. Its position is saved with the model, so after a kill or a
// restore each worker goes on from there.
#include <shoal/estimator.h>
#include <shoal/reader.h>

#include <array>
#include <iostream>

namespace {

// Makes up points whose label is 1 if they lie inside a circle. Each worker has other ones.
class Points final : public shoal::Reader {
 public:
  Points(int64_t first, int64_t batches) : first_(first), batches_(batches) { weights_.fill(1); }

  absl::StatusOr<shoal::Batch> Next() {
    if (next_ >= batches_) return shoal::EndOfData();
    auto state = static_cast<uint64_t>(first_ + next_++) * 0x9e3779b97f4a7c15;
    for (float& coordinate : coordinates_) {
      state = state * 6364136223846793005 + 1442695040888963407;
      coordinate = static_cast<float>(state >> 40) * 0x1p-23F - 1;
    }
    for (size_t i = 0; i < kBatchSize; ++i) {
      const float x = coordinates_[2 * i];
      const float y = coordinates_[2 * i + 1];
      labels_[i] = x * x + y * y < 0.6F ? 1 : 0;
    }
    return shoal::Batch{labels_, coordinates_, {}, weights_};
  }

  shoal::SavedPosition::Position position() const override { return {"", next_}; }

  absl::Status Seek(const std::optional<shoal::SavedPosition::Position>& position) override {
    next_ = position ? position->offset : 0;
    return absl::OkStatus();
  }

 private:
  static constexpr size_t kBatchSize = 64;

  const int64_t first_;
  const int64_t batches_;
  int64_t next_ = 0;
  std::array<float, 2 * kBatchSize> coordinates_{};
  std::array<float, kBatchSize> labels_{};
  std::array<float, kBatchSize> weights_{};
};

absl::Status Train(shoal::Client& client) {
  constexpr int64_t kBatches = 1000;
  shoal::ModelSettings settings;
  settings.type = "mlp";
  settings.numerics = 2;
  settings.hidden = {16};
  SHOAL_ASSIGN_OR_RETURN(shoal::Estimator estimator,
                         shoal::Estimator::Create(client, shoal::MakeBuiltInModel, settings,
                                                  {{.type = "adam", .learning_rate = 0.01}}));
  Points training(client.worker_index() * kBatches, kBatches);
  SHOAL_RETURN_IF_ERROR(
      estimator.Train([&] { return training.Next(); },
                      {.log_every = 250, .hooks = {shoal::ReaderHook("points", training)}}));

  Points held_out(-kBatches * (client.worker_index() + 1), 20);
  SHOAL_ASSIGN_OR_RETURN(const shoal::Evaluation evaluation,
                         estimator.Evaluate([&] { return held_out.Next(); }));
  if (client.worker_index() == 0)
    std::cout << "held out: auc " << evaluation.auc.value_or(0) << "\n" << std::flush;
  return absl::OkStatus();
}

}  // namespace

int main() { return shoal::RunProgram(Train); }

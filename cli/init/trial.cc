#include "cli/init/trial.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/model/isa.h"

namespace shoal::cli {
namespace {

constexpr size_t kFolds = 5;
constexpr size_t kEnoughHeldOut = 5000;
constexpr size_t kMostEpochs = 100;
constexpr size_t kMostValuesRead = 20'000'000;  // By one trial, which bounds its time.
constexpr double kLeastGain = 3e-4;             // As a share of the loss.

// Rows of weights, each followed by its accumulators. The dense weights are one such row.
class Rows {
 public:
  Rows(std::vector<Weights> layout, size_t count, const Recipe& recipe, Random& random)
      : layout_(std::move(layout)), wide_(recipe.wide), deep_(recipe.deep) {
    for (const Weights& weights : layout_) width_ += weights.size();
    values_.reserve(2 * width_ * count);
    for (size_t row = 0; row < count; ++row) {
      for (const Weights& weights : layout_) {
        std::generate_n(std::back_inserter(values_), weights.size(), [&] {
          return weights.center + weights.radius * static_cast<float>(2 * random.Uniform() - 1);
        });
      }
      for (const Weights& weights : layout_)
        values_.insert(values_.end(), weights.size(),
                       static_cast<float>(PaceOf(weights).accumulator));
    }
  }

  void Pull(std::span<const uint32_t> rows, std::vector<float>& weights) {
    pulled_.clear();
    weights.resize(rows.size() * width_);
    for (const uint32_t row : rows) {
      std::copy_n(&values_[2 * width_ * row], width_, &weights[pulled_.size() * width_]);
      pulled_.push_back(&values_[2 * width_ * row]);
    }
  }

  // For the rows that were last pulled.
  void Push(const Kernels& kernels, const std::vector<float>& gradient) {
    size_t begin = 0;
    for (const Weights& weights : layout_) {
      kernels.optimize({.rule = Update::Rule::kAdagrad, .rate = PaceOf(weights).rate},
                       {.rows = pulled_.data(),
                        .count = pulled_.size(),
                        .begin = begin,
                        .size = weights.size(),
                        .slots = width_ + begin,
                        .gradients = gradient.data(),
                        .gradient_stride = width_});
      begin += weights.size();
    }
  }

 private:
  const Pace& PaceOf(const Weights& weights) const {
    return weights.part == Part::kWide ? wide_ : deep_;
  }

  std::vector<Weights> layout_;
  Pace wide_;
  Pace deep_;
  size_t width_ = 0;
  std::vector<float> values_;
  std::vector<float*> pulled_;
};

// Some of the examples as a batch, with the distinct rows that it uses.
class BatchBuilder {
 public:
  explicit BatchBuilder(const Examples& examples)
      : examples_(examples), positions_(examples.rows, kAbsent) {}

  // Valid until the next call.
  Batch Build(std::span<const uint32_t> records) {
    for (const uint32_t row : rows_) positions_[row] = kAbsent;
    for (auto* list : {&rows_, &rows_used_, &ends_}) list->clear();
    for (auto* list : {&labels_, &numerics_, &key_weights_}) list->clear();
    for (const uint32_t record : records) Add(record);
    weights_.assign(records.size(), 1);
    // A built-in model goes by rows_used(), and needs no keys.
    return {labels_, numerics_, {{}, ends_, key_weights_}, weights_};
  }

  std::span<const uint32_t> rows() const { return rows_; }
  std::span<const uint32_t> rows_used() const { return rows_used_; }

 private:
  static constexpr uint32_t kAbsent = UINT32_MAX;

  void Add(size_t record) {
    labels_.push_back(examples_.labels[record]);
    const size_t numerics = examples_.numerics_each;
    const auto own = std::span(examples_.numerics).subspan(record * numerics, numerics);
    numerics_.insert(numerics_.end(), own.begin(), own.end());
    const size_t lists = examples_.lists_each;
    for (size_t list = record * lists; list < (record + 1) * lists; ++list) {
      for (size_t at = examples_.bounds[list]; at < examples_.bounds[list + 1]; ++at) {
        uint32_t& position = positions_[examples_.keys[at]];
        if (position == kAbsent) {
          position = rows_.size();
          rows_.push_back(examples_.keys[at]);
        }
        rows_used_.push_back(position);
        key_weights_.push_back(examples_.key_weights[at]);
      }
      ends_.push_back(rows_used_.size());
    }
  }

  const Examples& examples_;
  std::vector<uint32_t> positions_;  // By row: its place in `rows_`.
  std::vector<uint32_t> rows_;
  std::vector<uint32_t> rows_used_;
  std::vector<uint32_t> ends_;
  std::vector<float> labels_;
  std::vector<float> numerics_;
  std::vector<float> key_weights_;
  std::vector<float> weights_;
};

// A model's weights, which are trained on all examples but every fifth.
class Fold {
 public:
  Fold(const Examples& examples, const Recipe& recipe, Model& model, size_t number)
      : objective_(examples.objective),
        batch_size_(recipe.batch_size),
        model_(model),
        random_(number),
        table_(model.Declare().tables[0].row, examples.rows, recipe, random_),
        dense_(model.Declare().dense, 1, recipe, random_),
        builder_(examples) {
    for (uint32_t i = 0; i < examples.size(); ++i)
      (i % kFolds == number ? held_out_ : trained_).push_back(i);
  }

  absl::Status TrainEpoch(const Kernels& kernels) {
    random_.Shuffle(std::span(trained_));
    for (size_t at = 0; at < trained_.size(); at += batch_size_) {
      const Batch batch = Pull(std::span(trained_).subspan(at));
      gradient_.tables[0].assign(weights_.tables[0].size(), 0);
      gradient_.dense.assign(weights_.dense.size(), 0);
      SHOAL_RETURN_IF_ERROR(model_.Differentiate(batch, weights_, 1, gradient_).status());
      table_.Push(kernels, gradient_.tables[0]);
      dense_.Push(kernels, gradient_.dense);
    }
    return absl::OkStatus();
  }

  absl::Status AddHeldOutLosses(std::vector<double>& losses) {
    for (size_t at = 0; at < held_out_.size(); at += batch_size_) {
      const Batch batch = Pull(std::span(held_out_).subspan(at));
      SHOAL_ASSIGN_OR_RETURN(const std::span<const float> scores, model_.Score(batch, weights_));
      for (size_t i = 0; i < batch.labels.size(); ++i)
        losses.push_back(objective_.Loss(&scores[i * objective_.outputs], &batch.labels[i]));
    }
    return absl::OkStatus();
  }

 private:
  // Makes a batch of the first of `records`, and fetches its weights.
  Batch Pull(std::span<const uint32_t> records) {
    const Batch batch = builder_.Build(records.first(std::min(batch_size_, records.size())));
    constexpr uint32_t kOnlyRow = 0;
    table_.Pull(builder_.rows(), weights_.tables[0]);
    dense_.Pull({&kOnlyRow, 1}, weights_.dense);
    weights_.rows_used = {builder_.rows_used()};
    return batch;
  }

  const Objective objective_;
  const size_t batch_size_;
  Model& model_;
  Random random_;
  Rows table_;
  Rows dense_;
  BatchBuilder builder_;
  std::vector<uint32_t> trained_;
  std::vector<uint32_t> held_out_;
  Parameters weights_{.tables = {{}}};
  Parameters gradient_{.tables = {{}}};
};

absl::StatusOr<std::unique_ptr<Model>> MakeModel(const Examples& examples, const Recipe& recipe) {
  return MakeBuiltInModel({.type = pb::ModelSpec::Type_Name(recipe.model),
                           .objective = examples.objective,
                           .numerics = examples.numerics_each,
                           .id_features = examples.lists_each,
                           .embedding_dim = static_cast<size_t>(recipe.embedding_dim),
                           .hidden = recipe.hidden,
                           .mean_scores = examples.mean_scores,
                           .sparse_format = examples.is_sparse});
}

}  // namespace

// Embeddings start so small that their products take several epochs to show anything.
int PatienceFor(const Recipe& recipe, int best_epoch) {
  return (recipe.has_only_pairs() ? 6 : 2) + best_epoch / 2;
}

absl::StatusOr<Trial> RunTrial(const Examples& examples, const Recipe& recipe) {
  SHOAL_ASSIGN_OR_RETURN(const Isa isa, ChooseIsa());
  SHOAL_ASSIGN_OR_RETURN(const std::unique_ptr<Model> model, MakeModel(examples, recipe));
  std::vector<Fold> folds;
  while (folds.size() < kFolds && folds.size() * examples.size() < kFolds * kEnoughHeldOut)
    folds.emplace_back(examples, recipe, *model, folds.size());
  // An id costs about as much as eight numbers.
  const size_t values =
      folds.size() * (examples.size() + examples.keys.size() + examples.numerics.size() / 8);
  const auto epochs =
      static_cast<int>(std::clamp<size_t>(kMostValuesRead / values, 8, kMostEpochs));

  Trial best{.recipe = recipe, .loss = HUGE_VAL};
  for (int epoch = 1; epoch <= std::min(epochs, best.epochs + PatienceFor(recipe, best.epochs));
       ++epoch) {
    std::vector<double> losses;
    for (Fold& fold : folds) {
      SHOAL_RETURN_IF_ERROR(fold.TrainEpoch(*isa.kernels));
      SHOAL_RETURN_IF_ERROR(fold.AddHeldOutLosses(losses));
    }
    const double loss =
        std::reduce(losses.begin(), losses.end()) / static_cast<double>(losses.size());
    if (loss < (1 - kLeastGain) * best.loss) best = {recipe, epoch, loss, std::move(losses)};
  }
  return best;
}

}  // namespace shoal::cli

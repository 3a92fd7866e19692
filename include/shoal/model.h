// A model as arithmetic alone: batches and weights go in, and scores or gradients come out. The
// same one can train on Shoal's tasks (worker.h) or on a reader of your own (estimator.h).
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "shoal/status.h"

namespace shoal {

// Names a row of a table.
using Key = uint64_t;

// The keys of some features, side by side.
struct KeyLists {
  std::span<const Key> keys;
  // Both are empty if each feature has one key that weighs 1, as most do. Otherwise: where each
  // feature's keys end, and each key's weight.
  std::span<const uint32_t> ends;
  std::span<const float> weights;
};

// A view of records as a model takes them, each array record by record.
struct Batch {
  int size() const { return static_cast<int>(weights.size()); }

  // 0 or 1, a class's number, or a value for each output. With heads, one for each, which is NaN if
  // the record lacks it. In training for retrieval, two: the first record of the batch that has the
  // same candidate, and the logarithm of that candidate's share of all training records.
  std::span<const float> labels;
  std::span<const float> numerics;
  KeyLists ids;
  std::span<const float> weights;  // One for each record.
  // For dropout and the like. In training on tasks it is the same whoever computes the batch, and
  // however often.
  uint64_t seed = 0;
  // How many other batches are trained at the same time, as far as Objective::Centre() should allow
  // for them. It is 0 for a model without a bias.
  int lag = 0;
};

// What scores mean. A record has `outputs` of them: log-odds, values, or one logit for each class.
struct Objective {
  // For retrieval a model gives each record's query and then its candidate, as vectors of one
  // length. Their dot product is the one output, and only Predict() applies.
  enum class Task { kBinary = 1, kRegression, kMulticlass, kRetrieval };

  // One of several labels. It has the outputs that follow those of the head before.
  struct Head {
    std::string name;
    Task task = Task::kBinary;
    size_t outputs = 1;
    float weight = 1;  // Of its loss.
    // An earlier head, or -1. This one's score then counts only where that one's label is 1, and
    // its prediction is multiplied by that one's.
    int given = -1;
  };

  size_t labels_each() const {
    if (!heads.empty()) return heads.size();
    return task == Task::kRegression ? outputs : task == Task::kRetrieval ? 2 : 1;
  }

  // For one record: its probabilities or values, and its log loss or half its squared error.
  void Predict(const float* scores, float* predictions) const;
  double Loss(const float* scores, const float* labels) const;

  // Returns the batch's weighted, summed loss, and replaces each score by the derivative of `scale`
  // times that, centred as below.
  double Differentiate(const Batch& batch, float scale, std::span<float> scores) const;

  // Much of a batch's error is one offset that all its records share. Every batch in flight sees
  // the same one, and together they would overshoot it. So this takes all but the batch's own share
  // of it out of `slopes`, the derivatives of any loss by `scores`. Without lag it changes nothing.
  void Centre(const Batch& batch, std::span<const float> scores, std::span<float> slopes) const;

  Task task = Task::kBinary;  // With heads, the first one's.
  size_t outputs = 1;
  std::vector<Head> heads;
};

// Each may have an optimizer of its own, except buffers: dense values that the model moves itself,
// such as running means. A buffer's gradient is its value less the one that the batch wants,
// whatever the scale. It moves by the mean of that over the batches that are computed at the same
// time. Frozen weights keep their first values, whatever their gradient.
enum class Part { kWide = 1, kEmbeddings, kDense, kBuffer, kFrozen };

struct Weights {
  size_t size() const;

  std::string name;
  std::vector<int64_t> shape;  // In a table, of one row.
  Part part = Part::kDense;
  // Each starts at `center`, plus a seeded draw from [-radius, radius).
  float radius = 0;
  float center = 0;
  bool is_bias = false;  // L2 passes it over.
  // For dense weights, instead of the draw: every first value.
  std::vector<float> values;
};

// A Python module of a torch model, which is stored with its weights.
struct SourceFile {
  std::string module;  // As it is imported, such as "layers.cross".
  std::string path;    // Where it was found. Nothing is ever written there.
  std::string text;
};

struct Layout {
  // Has a row for each key, which is these weights side by side.
  struct Table {
    std::string name;
    std::vector<Weights> row;
  };

  std::vector<Table> tables;
  std::vector<Weights> dense;
  // It comes back in ModelSettings::EntryPoint whenever the job's model is made again.
  std::vector<SourceFile> source;
};

// The part of a model that one batch uses, or the gradient of that part.
struct Parameters {
  // By table: a row for each of the batch's distinct keys.
  std::vector<std::vector<float>> tables;
  // The layout's dense weights, end to end.
  std::vector<float> dense;
  // By table: for each of Model::Uses(), which of the rows it is. Unset in a gradient.
  std::vector<std::span<const uint32_t>> rows_used;
};

// One instance serves one thread. For the same bits in sync mode, its results must depend on its
// arguments alone.
class Model {
 public:
  virtual ~Model() = default;

  virtual Layout Declare() const = 0;

  // The keys that a batch looks up in a table, one for each use. Valid until the next call.
  // In sync mode and with `batchesPerCall` it may be asked twice, and must answer alike.
  virtual std::span<const Key> Uses(const Batch& batch, int /*table*/) { return batch.ids.keys; }

  // The scores of each record, valid until the next call.
  virtual absl::StatusOr<std::span<const float>> Score(const Batch& batch,
                                                       const Parameters& weights) = 0;

  // Adds the gradient of the batch's summed loss, times `scale`, and returns that loss. `gradient`
  // is shaped like `weights`, and comes full of zeros.
  virtual absl::StatusOr<double> Differentiate(const Batch& batch, const Parameters& weights,
                                               float scale, Parameters& gradient) = 0;

  // What Score() would have given for the batch that was last differentiated, if the model has that
  // at hand. A stream scores every batch, and where this is empty it calls Score() as well.
  virtual std::span<const float> LastScores() { return {}; }
};

// The manifest's `spec.model`, and what the data has shown.
struct ModelSettings {
  struct IdFeature {
    std::string name;           // Its column; "a x b" for a cross, and "a bucket" for a bucket.
    size_t max_length = 0;      // Of a sequence, whose keys keep their order and weigh 1.
    std::string table;          // Features with the same one share rows.
    bool is_candidate = false;  // It is in `spec.model.candidate`.
  };

  // One of `spec.model.tables`.
  struct Table {
    std::string name;
    size_t width = 0;
    bool is_frozen = false;
  };

  // A built-in model learns a label in units of `scale`, and limits the error of one out of bounds.
  struct LabelScale {
    float scale = 1;
    float lowest = std::numeric_limits<float>::lowest();
    float highest = std::numeric_limits<float>::max();
  };

  // `spec.model.torch`.
  struct EntryPoint {
    std::string name;
    std::string args = "{}";  // In JSON.
    std::string folder;       // For a saved model: where its job ran.
    // As the model declared it. Empty until then, and in outputs that store none.
    std::vector<SourceFile> source;
  };

  std::string type = "wideDeep";
  Objective objective;
  size_t numerics = 0;  // In each record.
  size_t id_features = 0;
  size_t embedding_dim = 16;
  std::vector<int> hidden;
  int cross_layers = 2;
  bool bias = true;
  // By output: the score that predicts the labels' mean. Empty for zeros.
  std::vector<float> mean_scores;
  // By output, if any is a regression's. A batch's labels and all scores keep the labels' own unit.
  std::vector<LabelScale> label_scales;
  // libsvm and libffm, in which the keys of one feature interact too.
  bool sparse_format = false;
  // What a sync job's arithmetic must use. Empty for the fastest here.
  std::string instruction_set;
  // Training may round the operands of matrix products.
  bool bfloat16_arithmetic = false;
  // These two are in the order of a record's values.
  std::vector<std::string> numeric_names;
  std::vector<IdFeature> ids;
  uint64_t seed = 0;  // The job's.
  EntryPoint entry_point;
  float dropout = 0;
  bool layer_norm = false;
  size_t cross_rank = 32;
  size_t experts = 4;
  std::vector<int> head_hidden;
  float temperature = 0.1F;
  std::vector<Table> tables;
  std::vector<int> candidate_numerics;  // The positions of those in `spec.model.candidate`.
};

using ModelFactory = std::function<absl::StatusOr<std::unique_ptr<Model>>(const ModelSettings&)>;

// For any `spec.model.type` but `custom` and `torch`.
absl::StatusOr<std::unique_ptr<Model>> MakeBuiltInModel(const ModelSettings& settings);

}  // namespace shoal

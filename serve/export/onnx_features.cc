#include "serve/export/onnx_features.h"

#include <functional>
#include <numeric>

#include "lib/data/features/buckets.h"
#include "lib/data/features/value_scaler.h"
#include "lib/data/values/numbers.h"

namespace shoal {
namespace {

// A list's rows are multiplied by this power of its length.
float PowerOf(pb::FeatureSpec::Combiner combiner) {
  if (combiner == pb::FeatureSpec::sum) return 0;
  return combiner == pb::FeatureSpec::mean ? -1 : -0.5F;
}

using Scale = ValueScaler::Scale;

// Bounds, centres and scales `x`, which holds doubles. `spread` takes a list with a number from
// each of `scales`, and gives each element of `x` its own.
OnnxGraph::Value Scaled(OnnxGraph& graph, const OnnxGraph::Value& x,
                        const std::vector<Scale>& scales,
                        const std::function<OnnxGraph::Value(const OnnxGraph::Value&)>& spread) {
  const auto each = [&](auto part) {
    std::vector<double> parts(scales.size());
    std::ranges::transform(scales, parts.begin(), part);
    return spread(graph.List(parts));
  };
  const auto bound = [&](double Bounds::*part) {
    return each([part](const Scale& scale) { return scale.bounds.*part; });
  };
  const auto is_low = graph.Node("Less", {x, bound(&Bounds::low_fence)});
  const auto is_high = graph.Node("Greater", {x, bound(&Bounds::high_fence)});
  const auto raised = graph.Node("Where", {is_low, bound(&Bounds::lowest), x});
  const auto bounded = graph.Node("Where", {is_high, bound(&Bounds::highest), raised});
  return graph.Node("Div",
                    {graph.Node("Sub", {bounded, each(&Scale::center)}), each(&Scale::scale)});
}

}  // namespace

bool NeedsDoubles(const Features& features, const pb::Statistics& statistics) {
  // Below this the decoder has already made a float of it.
  const auto is_large = [](double number) { return std::abs(number) >= 0x1p24; };
  for (int i = 0; i < std::ssize(features.numerics()); ++i) {
    const double size = std::abs(statistics.means(i));
    const double deviation = statistics.deviations(i);
    if (features.numerics()[i].is_bucketed()
            ? std::ranges::any_of(BucketsOf(features, statistics, i).boundaries, is_large)
            : is_large(size + 10 * deviation) && size > 10 * deviation)
      return true;
  }
  return false;
}

OnnxFeatures::OnnxFeatures(const SavedModel& model, OnnxGraph& graph, std::span<OnnxTable> tables)
    : graph_(graph),
      features_(model.spec()),
      statistics_(model.statistics()),
      bucketed_(static_cast<int64_t>(features_.numerics().size() - features_.dense_inputs())),
      listed_(static_cast<int64_t>(features_.keyed_inputs(statistics_)) - bucketed_) {
  if (!features_.numerics().empty()) {
    const Value numerics = graph_.Input(
        "numerics", NeedsDoubles(features_, statistics_) ? Type::kFloat64 : Type::kFloat32,
        {"records", std::ssize(features_.numerics())});
    if (features_.dense_inputs() > 0) AddNumbers(numerics);
    if (bucketed_ > 0) AddBuckets(numerics, tables);
  }
  if (listed_ > 0) AddKeys(tables);
}

OnnxWriter::Rows OnnxFeatures::LookUp(int table, const Value& weights) {
  OnnxWriter::Rows rows{.key_weights = key_weights_};
  std::vector<Value> parts;
  if (listed_ > 0) {
    rows.by_key =
        graph_.Node("Mul", {graph_.Node("Gather", {weights, key_rows_[table]}), key_weights_});
    parts.push_back(graph_.Sum(rows.by_key, 2));
  }
  if (!absent_rows_.empty()) {
    rows.by_absent_key =
        graph_.Node("Mul", {graph_.Node("Gather", {weights, absent_rows_}), absent_weights_});
    std::vector<float> is_first(listed_);
    is_first[0] = 1;
    const Value sum = graph_.Unsqueeze(graph_.Sum(rows.by_absent_key, 1), 1);
    parts[0] = graph_.Node(
        "Add", {parts[0], graph_.Node("Mul", {sum, graph_.Constant(is_first, {listed_, 1})})});
  }
  if (bucketed_ > 0) parts.push_back(graph_.Node("Gather", {weights, bucket_rows_[table]}));
  rows.by_feature = graph_.Concat(parts, 1);
  return rows;
}

// In doubles, because ONNX has no log1p, and a mean may be large beside its deviation.
void OnnxFeatures::AddNumbers(const Value& numerics) {
  std::vector<int64_t> columns;
  std::vector<Scale> scales;
  std::vector<int64_t> is_logged;
  for (int i = 0; i < std::ssize(features_.numerics()); ++i) {
    const pb::FeatureSpec::Transform transform = features_.numerics()[i].spec->transform();
    if (transform == pb::FeatureSpec::bucketize) continue;
    const bool is_standardized = transform == pb::FeatureSpec::standardize;
    columns.push_back(i);
    Scale& scale = scales.emplace_back();
    if (is_standardized)
      scale = {BoundsOf(statistics_, i), statistics_.means(i), statistics_.deviations(i)};
    is_logged.push_back(transform == pb::FeatureSpec::log1p ? 1 : 0);
  }
  const Value raw = Columns(numerics, columns);
  const Value x = graph_.Cast(raw, Type::kFloat64);
  const Value scaled = Scaled(graph_, x, scales, std::identity());
  const Value above_one = graph_.Node("Add", {graph_.Node("Abs", {x}), graph_.Scalar(1.0)});
  const Value logged =
      graph_.Node("Mul", {graph_.Node("Sign", {x}), graph_.Node("Log", {above_one})});
  const Value takes_log = graph_.Node("Equal", {graph_.List(is_logged), graph_.Scalar(int64_t{1})});
  const Value chosen =
      graph_.Cast(graph_.Node("Where", {takes_log, logged, scaled}), Type::kFloat32);
  numbers_ = graph_.Node("Where", {graph_.Node("IsNaN", {raw}), graph_.Scalar(0.0F), chosen});
}

void OnnxFeatures::AddBuckets(const Value& numerics, std::span<const OnnxTable> tables) {
  std::vector<int64_t> columns;
  std::vector<Buckets> all;
  size_t most = 1;
  for (int i = 0; i < std::ssize(features_.numerics()); ++i) {
    if (!features_.numerics()[i].is_bucketed()) continue;
    columns.push_back(i);
    most = std::max(most, all.emplace_back(BucketsOf(features_, statistics_, i)).boundaries.size());
  }
  std::vector<double> boundaries;
  std::vector<int64_t> firsts;
  std::vector<Key> keys;
  for (const Buckets& buckets : all) {
    // No number reaches those that fill a column up.
    boundaries.insert(boundaries.end(), buckets.boundaries.begin(), buckets.boundaries.end());
    boundaries.resize((firsts.size() + 1) * most, kMissing);
    firsts.push_back(std::ssize(keys));
    for (size_t bucket = 0; bucket <= buckets.boundaries.size(); ++bucket)
      keys.push_back(buckets.KeyAt(bucket));
  }
  const Value raw = Columns(numerics, columns);
  const Value reached = graph_.Node(
      "GreaterOrEqual", {graph_.Unsqueeze(graph_.Cast(raw, Type::kFloat64), 2),
                         graph_.Constant(boundaries, {bucketed_, static_cast<int64_t>(most)})});
  const Value bucket =
      graph_.Node("Add", {graph_.Sum(graph_.Cast(reached, Type::kInt64), 2), graph_.List(firsts)});
  for (const OnnxTable& table : tables) {
    std::vector<int64_t> rows(keys.size());
    std::ranges::transform(keys, rows.begin(), [&](Key key) { return table.RowOf(key); });
    bucket_rows_.push_back(
        graph_.Node("Where", {graph_.Node("IsNaN", {raw}), graph_.Scalar(table.zero_row()),
                              graph_.Node("Gather", {graph_.List(rows), bucket})}));
  }
}

// Any column may turn out to hold lists, so every feature has as many slots as the caller gives it.
// The key 0 marks an empty one.
void OnnxFeatures::AddKeys(std::span<OnnxTable> tables) {
  const OnnxGraph::Extents extents = {"records", "slots"};
  const Value flat = graph_.Input("keys", Type::kInt64, extents);
  const Value length = graph_.Node(
      "Div", {graph_.Node("Shape", {flat}, {{"start", 1}}), graph_.List(Shape{listed_})});
  // Not by Concat, which onnxruntime turns into a shape that fails for no records.
  const Value shape = graph_.Node("Add", {graph_.Node("Mul", {length, graph_.List(Shape{0, 0, 1})}),
                                          graph_.List(Shape{0, listed_, 0})});
  const Value keys = graph_.Node("Reshape", {flat, shape});
  for (OnnxTable& table : tables) key_rows_.push_back(table.RowsOf(keys));

  Value weights =
      graph_.Cast(graph_.Node("Not", {graph_.Node("Equal", {keys, graph_.Scalar(int64_t{0})})}),
                  Type::kFloat32);
  std::vector<float> powers;
  bool takes_weights = features_.is_sparse();
  for (const Features::Ids& feature : features_.ids()) {
    powers.push_back(feature.spec->has_max_length() ? 0 : PowerOf(feature.spec->combiner()));
    takes_weights = takes_weights || feature.spec->has_weight_column() ||
                    feature.spec->type() == pb::FeatureSpec::map;
  }
  if (!features_.is_sparse()) {
    const Value count = graph_.Node("Max", {graph_.Sum(weights, 2), graph_.Scalar(1.0F)});
    const Value share = graph_.Node("Pow", {count, graph_.List(powers)});
    weights = graph_.Node("Mul", {weights, graph_.Unsqueeze(share, 2)});
  }
  if (takes_weights) {
    const Value given = graph_.Input("weights", Type::kFloat32, extents);
    Value values = graph_.Node("Reshape", {given, shape});
    if (ScalesValues(statistics_)) values = ScaledValues(values, tables[0]);
    weights = graph_.Node("Mul", {weights, values});
  }
  key_weights_ = graph_.Unsqueeze(weights, 3);
}

// As ValueScaler. The scales are those of the fields and then those of the indices.
OnnxFeatures::Value OnnxFeatures::ScaledValues(const Value& values, OnnxTable& table) {
  const pb::SparseScales& stored = statistics_.sparse_scales();
  std::vector<Scale> scales;
  std::ranges::transform(stored.fields(), std::back_inserter(scales), Scale::Of);
  scales.resize(listed_);
  std::map<int64_t, int64_t> by_row;
  for (const pb::ValueScale& index : stored.indices()) {
    by_row[table.RowOf(index.key())] = std::ssize(scales);
    scales.push_back(Scale::Of(index));
  }
  std::vector<int64_t> fields(listed_);
  std::iota(fields.begin(), fields.end(), 0);

  const Value own = graph_.Node("Gather", {table.Numbers("ids/scale", by_row), key_rows_[0]});
  const Value has_none = graph_.Node("Less", {own, graph_.Scalar(int64_t{0})});
  const Value chosen = graph_.Node("Where", {has_none, graph_.Constant(fields, {listed_, 1}), own});
  const Value scaled =
      Scaled(graph_, graph_.Cast(values, Type::kFloat64), scales, [&](const Value& list) {
        return graph_.Node("Gather", {list, chosen});
      });
  const auto is = [&](float number) {
    return graph_.Node("Equal", {values, graph_.Scalar(number)});
  };
  AddAbsentIndices(graph_.Node("Where", {is(0), graph_.Scalar(int64_t{0}), chosen}), table);
  const Value stays = graph_.Node("Or", {is(0), graph_.Node("And", {has_none, is(1)})});
  return graph_.Node("Where", {stays, values, graph_.Cast(scaled, Type::kFloat32)});
}

// `present` has the numbers of the scales that each record's values use.
void OnnxFeatures::AddAbsentIndices(const Value& present, const OnnxTable& table) {
  std::vector<int64_t> numbers;
  std::vector<int64_t> rows;
  std::vector<float> if_absent(listed_);
  for (const pb::ValueScale& index : statistics_.sparse_scales().indices()) {
    const Scale scale = Scale::Of(index);
    if (scale.is_centred()) {
      numbers.push_back(std::ssize(if_absent));
      rows.push_back(table.RowOf(index.key()));
    }
    if_absent.push_back(scale.Apply(0));
  }
  if (rows.empty()) return;
  const Value used = graph_.Node("Flatten", {present});
  const Value zeros = graph_.Node("Mul", {graph_.Cast(used, Type::kFloat32), graph_.Scalar(0.0F)});
  const Value all =
      graph_.Node("Add", {graph_.Unsqueeze(graph_.Sum(zeros, 1), 1), graph_.List(if_absent)});
  const Value absent = graph_.Node("ScatterElements", {all, used, zeros}, {{"axis", 1}});
  absent_weights_ = graph_.Unsqueeze(Columns(absent, numbers), 2);
  absent_rows_ = graph_.List(rows);
}

OnnxFeatures::Value OnnxFeatures::Columns(const Value& numerics,
                                          const std::vector<int64_t>& columns) {
  return graph_.Node("Gather", {numerics, graph_.List(columns)}, {{"axis", 1}});
}

}  // namespace shoal

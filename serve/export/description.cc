#include "serve/export/description.h"

#include "absl/strings/str_format.h"
#include "lib/base/proto_json.h"
#include "lib/data/features/buckets.h"
#include "lib/data/features/value_scaler.h"
#include "lib/spec/spec.h"
#include "serve/export/onnx_features.h"
#include "serve/export/steps.h"
#include "serve/identity.h"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

// Rises with a change that a reader of an earlier export would get wrong. Version 2 adds bounds and
// scales, which an ONNX graph applies itself.
int FormatVersionOf(const pb::Statistics& statistics, const std::string& format) {
  const bool has_scales = !statistics.bounds().empty() || !statistics.label_scales().empty() ||
                          ScalesValues(statistics);
  return has_scales && format != "onnx" ? 2 : 1;
}

// JSON's numbers are too short for it.
std::string TextOf(Key key) { return std::to_string(static_cast<int64_t>(key)); }

Json DescribeBounds(const pb::Bounds& bounds) {
  return {{"lowFence", bounds.low_fence()},
          {"highFence", bounds.high_fence()},
          {"lowest", bounds.lowest()},
          {"highest", bounds.highest()}};
}

Json DescribeValueScales(const pb::SparseScales& scales) {
  const auto describe = [](const pb::ValueScale& scale) {
    Json one = {{"center", scale.center()}, {"scale", scale.scale()}};
    if (scale.has_bounds()) one["bounds"] = DescribeBounds(scale.bounds());
    return one;
  };
  Json by_key = Json::array();
  for (const pb::ValueScale& index : scales.indices())
    by_key.emplace_back(Json{{"key", TextOf(index.key())}}).update(describe(index));
  Json by_field = Json::array();
  for (const pb::ValueScale& field : scales.fields()) by_field.push_back(describe(field));
  return {{"byKey", by_key}, {"byField", by_field}};
}

Json DescribeLabelScales(const ModelSettings& settings) {
  Json all = Json::array();
  for (size_t k = 0; k < settings.label_scales.size(); ++k)
    all.push_back({{"mean", settings.mean_scores[k]}, {"scale", settings.label_scales[k].scale}});
  return all;
}

Json DescribeNumerics(const Features& features, const pb::Statistics& statistics) {
  Json all = Json::array();
  for (int i = 0; i < std::ssize(features.numerics()); ++i) {
    const Features::Numeric& numeric = features.numerics()[i];
    const pb::FeatureSpec::Transform transform = numeric.spec->transform();
    Json& one = all.emplace_back(Json{{"column", numeric.column},
                                      {"transform", pb::FeatureSpec::Transform_Name(transform)},
                                      {"mean", statistics.means(i)},
                                      {"deviation", statistics.deviations(i)}});
    if (numeric.spec->type() == pb::FeatureSpec::vector) one["element"] = numeric.element;
    if (numeric.spec->type() == pb::FeatureSpec::time) one["part"] = "age";
    if (statistics.bounds().contains(i)) one["bounds"] = DescribeBounds(statistics.bounds().at(i));
    if (!numeric.is_bucketed()) continue;
    const Buckets buckets = BucketsOf(features, statistics, i);
    one["table"] = buckets.table;
    one["boundaries"] = buckets.boundaries;
  }
  return all;
}

Json DescribeIds(const Features& features) {
  Json all = Json::array();
  for (const auto& [columns, table, spec, part] : features.ids()) {
    Json& one = all.emplace_back(Json{{"type", pb::FeatureSpec::Type_Name(spec->type())},
                                      {"columns", columns},
                                      {"table", table}});
    if (part) one["part"] = pb::FeatureSpec::TimePart_Name(*part);
    if (spec->has_separator()) one["separator"] = spec->separator();
    if (spec->has_weight_column()) one["weightColumn"] = spec->weight_column();
    if (spec->has_max_length()) {
      one["maxLength"] = spec->max_length();
    } else {
      one["combiner"] = pb::FeatureSpec::Combiner_Name(spec->combiner());
    }
  }
  return all;
}

Json DescribeKeys(const Features& features) {
  Json rules = {
      {"hash", "XXH3_64"},
      {"key",
       "hash(id, seed = hash(table, seed = 0)) over UTF-8, read as an int64. A cross hashes each "
       "column's id in turn, with the key so far as the seed."},
      {"id",
       "The value as text in Unicode's form C, without spaces round it. A whole number has only "
       "its digits (1260 for 1260.0 or 1,260, but 007 stays), True and TRUE are true, False and "
       "FALSE are false, and a missing value is the empty text."},
      {"row", "A key that the model lacks has a row of zeros."}};
  if (features.rules() != ValueRules::kFirst) {
    rules["typedId"] =
        "A time is in UTC, as 2024-03-01 at midnight and otherwise as 2024-03-01T09:30:15.25, to "
        "the "
        "microsecond. A fraction has no exponent and no zeros at its end. A UUID is in lower case.";
  }
  if (features.is_sparse())
    rules["id"] = "The index in decimal. Its table is the field's number, which is 0 in libsvm.";
  rules["example"] = {{"table", "city"}, {"id", "Oslo"}, {"key", TextOf(KeyOf("city", "Oslo"))}};
  return rules;
}

Json DescribePreprocessing(const Features& features) {
  constexpr const char* kBounds =
      "Where there are bounds, an x below lowFence first becomes lowest, and one above highFence "
      "becomes highest.";
  if (features.is_sparse()) {
    return {
        {"bounds", kBounds},
        {"values",
         "An index whose value is 0 is left out. With valueScales, each key of byKey that the "
         "record then lacks, and whose center is not 0, joins the first field with the value 0. A "
         "value x then becomes (x - center) / scale, by its key's entry in byKey. For a key that "
         "has none, 1 stays 1, and another x goes by its field's entry in byField."},
        {"features",
         "One for each of the fields. Its row is the sum of its indices' rows, each times its "
         "value. Later fields are passed over."}};
  }
  return {
      {"bounds", kBounds},
      {"numbers",
       "The numerics that are not bucketized, in order: (x - mean) / deviation for standardize, "
       "sign(x) log(1 + |x|) for log1p, x for none, and 0 if x is missing. An x with a fraction is "
       "first rounded to a float32."},
      {"buckets",
       "The id of a bucketized x is how many boundaries are at most x. A missing x has no id."},
      {"lists",
       "A separator splits a text into ids, without the blank ones. A cross of lists has every "
       "combination. A sequence keeps its last maxLength ids, has none for an empty value, and is "
       "not pooled."},
      {"times",
       "In UTC. The hour is from 0, and the weekday (from Monday), day and month from 1. An age is "
       "the days until asOf, or until 1970 without it. As a number, a time is seconds since 1970."},
      {"features",
       "The ids, and then the bucketized numerics. A feature's row is the sum of its n keys' rows, "
       "each times its weight from any weightColumn or map, divided by n (mean), sqrt(n) (sqrtn) "
       "or 1 "
       "(sum)."}};
}

bool HasPairs(const pb::ModelSpec& model) {
  return model.type() == pb::ModelSpec::fm || model.type() == pb::ModelSpec::mf ||
         model.type() == pb::ModelSpec::deepfm;
}

// Whether a few terms say all that there is to its score.
bool IsSumOfTerms(const pb::ModelSpec& model) {
  return model.type() <= pb::ModelSpec::dcn && model.tables().empty() && !model.layer_norm();
}

Json DescribeScore(const SavedModel& model, bool is_sparse) {
  const auto places = PlacesOf(model.layout());
  const bool has_one_output = model.objective().outputs == 1;
  Json terms = Json::object();
  if (model.spec().model().bias())
    terms["bias"] = has_one_output ? "bias" : "bias/K for the output K";
  if (places.contains("ids/weights"))
    terms["firstOrder"] = "The sum of the features' rows of ids/weights.";
  if (places.contains("numeric/weights")) terms["numbers"] = "numbers @ numeric/weights";
  if (HasPairs(model.spec().model())) {
    terms["pairs"] = absl::StrFormat(
        "p = (sum(e)^2 - sum(e^2)) / 2, where e is each %s of ids/embeddings; then %s.",
        is_sparse ? "index's value times its row" : "feature's row",
        has_one_output ? "the sum of p" : "p @ pairs/weights");
  }
  if (HasHiddenLayers(model.spec().model())) {
    terms["deep"] =
        "x0 is the features' rows of ids/embeddings and then the numbers, side by side. From x = "
        "x0, each layer L makes x = relu(x @ deep/L/weights + deep/L/bias), except that the last "
        "has no bias and no relu.";
  }
  if (places.contains("cross/output/weights")) {
    terms["cross"] =
        "From x = x0, each layer L makes x = x0 * (x . cross/L/weights) + cross/L/bias + x; then "
        "x @ cross/output/weights.";
  }
  return terms;
}

const char* LinkOf(Objective::Task task, const ModelSettings& settings) {
  switch (task) {
    case Objective::Task::kBinary: return "sigmoid";
    case Objective::Task::kMulticlass: return "softmax";
    case Objective::Task::kRetrieval: return "the dot product of the score's two halves";
    case Objective::Task::kRegression: break;
  }
  return settings.label_scales.empty() ? "identity" : "mean + scale * score";
}

Json DescribeHeads(const ModelSettings& settings) {
  Json all = Json::array();
  for (const Objective::Head& head : settings.objective.heads) {
    Json& one = all.emplace_back(Json{
        {"name", head.name}, {"outputs", head.outputs}, {"link", LinkOf(head.task, settings)}});
    if (head.given >= 0) one["timesThePredictionOf"] = settings.objective.heads[head.given].name;
  }
  return all;
}

}  // namespace

Json DescribeExport(const SavedModel& model, const std::string& format) {
  Json description = {{"format", format},
                      {"formatVersion", FormatVersionOf(model.statistics(), format)}};
  description.update(IdentityOf(model));
  if (!model.spec().has_data()) return description;
  const Features features(model.spec());
  const ModelSettings settings = model.settings();
  description["model"] = ToJson(model.spec().model());
  description["outputs"] = model.OutputNames();
  const bool has_heads = !settings.objective.heads.empty();
  description["link"] = has_heads ? "each head's own" : LinkOf(settings.objective.task, settings);
  if (has_heads) description["heads"] = DescribeHeads(settings);
  if (!settings.label_scales.empty()) description["labelScales"] = DescribeLabelScales(settings);
  const Json data = ToJson(features.data());
  for (const char* field : {"features", "valueRules", "decimalMark"}) {
    if (data.contains(field)) description[field] = data[field];
  }
  if (format == "onnx")
    description["numericsType"] =
        NeedsDoubles(features, model.statistics()) ? "float64" : "float32";
  description["numerics"] = DescribeNumerics(features, model.statistics());
  description["ids"] = DescribeIds(features);
  if (features.is_sparse()) description["fields"] = model.statistics().fields();
  for (const int position : model.statistics().number_order())
    description["numberOrder"].push_back(position);
  for (const int position : model.statistics().id_order())
    description["featureOrder"].push_back(position);
  if (ScalesValues(model.statistics()))
    description["valueScales"] = DescribeValueScales(model.statistics().sparse_scales());
  description["keys"] = DescribeKeys(features);
  description["preprocessing"] = DescribePreprocessing(features);
  if (IsSumOfTerms(model.spec().model())) {
    description["scoreIsTheSumOf"] = DescribeScore(model, features.is_sparse());
  } else if (!IsUsersModel(model.spec())) {
    description["scoreIsTheLastOf"] = StepsOf(settings);
  }
  return description;
}

}  // namespace shoal

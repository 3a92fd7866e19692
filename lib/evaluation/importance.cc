#include "lib/evaluation/importance.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "lib/base/repeated.h"
#include "lib/data/features/features.h"
#include "lib/data/features/input_order.h"
#include "lib/spec/metric_names.h"

namespace shoal {
namespace {

pb::Metrics ChangeBetween(const pb::Metrics& before, const pb::Metrics& after) {
  const google::protobuf::Reflection& reflection = *pb::Metrics::GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> defined;
  reflection.ListFields(after, &defined);
  pb::Metrics change = after;
  for (const auto* metric : defined) {
    if (metric->is_map()) continue;
    reflection.SetDouble(
        &change, metric,
        reflection.GetDouble(after, metric) - reflection.GetDouble(before, metric));
  }
  for (const auto& [name, value] : before.at_k()) (*change.mutable_at_k())[name] -= value;
  return change;
}

std::vector<bool> WhichAre(const std::vector<std::string>& names, const std::string& name) {
  std::vector<bool> are(names.size());
  for (size_t i = 0; i < names.size(); ++i) are[i] = names[i] == name;
  return are;
}

}  // namespace

void ShuffledFeature::AddMixed(const Records& records, size_t record, size_t donor,
                               Records& batch) const {
  const Batch all = records.batch();
  std::vector<Key> keys;
  std::vector<uint32_t> ends;
  std::vector<float> weights;
  for (size_t i = 0; i < is_own_list.size(); ++i) {
    ForEachKeyIn(all.ids, (is_own_list[i] ? donor : record) * is_own_list.size() + i,
                 [&](size_t key, float weight) {
                   keys.push_back(all.ids.keys[key]);
                   weights.push_back(weight);
                 });
    ends.push_back(keys.size());
  }
  const size_t labels = all.labels.size() / records.size();
  const std::span<float> numbers =
      batch.Add(all.labels.subspan(record * labels, labels), all.weights[record],
                {keys, ends, weights}, records.TagsOf(record));
  for (size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = all.numerics[(is_own_number[i] ? donor : record) * numbers.size() + i];
}

std::vector<ShuffledFeature> FeaturesToShuffle(const EvaluatedModel& model) {
  const Features features(model.spec);
  std::vector<std::string> lists;
  std::vector<std::string> numbers;
  for (const Features::Ids& ids : features.ids())
    lists.push_back(absl::StrJoin(ids.columns, " x "));
  for (const Features::Numeric& numeric : features.numerics())
    (numeric.is_bucketed() ? lists : numbers).push_back(numeric.column);
  while (lists.size() < features.keyed_inputs(model.statistics))
    lists.push_back("field " + std::to_string(lists.size()));
  lists = InOrder(std::move(lists), View(model.statistics.id_order()));
  numbers = InOrder(std::move(numbers), View(model.statistics.number_order()));

  std::vector<ShuffledFeature> all;
  for (const auto* names : {&lists, &numbers}) {
    for (const std::string& name : *names) {
      if (std::ranges::count(all, name, &ShuffledFeature::name) == 0)
        all.push_back({name, WhichAre(lists, name), WhichAre(numbers, name)});
    }
  }
  return all;
}

pb::Importance ImportanceOf(const pb::JobSpec& spec, const std::string& feature,
                            const pb::Evaluation& plain, const pb::Evaluation& shuffled) {
  const auto& heads = spec.model().heads();
  const std::string metric =
      MetricsToWatch(spec, heads.empty() ? spec.model().task() : heads[0].task()).front();
  pb::Importance importance;
  importance.set_feature(feature);
  importance.set_importance(MeritOf(plain, "", metric).value_or(0) -
                            MeritOf(shuffled, "", metric).value_or(0));
  *importance.mutable_change() = ChangeBetween(plain.metrics(), shuffled.metrics());
  for (const auto& [name, metrics] : plain.heads())
    (*importance.mutable_heads())[name] = ChangeBetween(metrics, shuffled.heads().at(name));
  return importance;
}

}  // namespace shoal

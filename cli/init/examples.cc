#include "cli/init/examples.h"

#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "lib/base/random.h"
#include "lib/data/features/value_scaler.h"
#include "lib/data/statistics/histogram.h"
#include "lib/data/statistics/outliers.h"
#include "lib/data/statistics/sparse_values.h"

namespace shoal::cli {
namespace {

using Item = ColumnSample::Item;

// Turns numbers into deviations from their mean, which outliers do not sway.
class Scale {
 public:
  Scale(const std::vector<double>& numbers, double outlying_share) {
    Spread spread;
    for (const double number : numbers) spread.Add(number);
    const Bulk bulk = BulkOf(spread, outlying_share);
    bounds_ = Bounds::Of(bulk.bounds);
    mean_ = bulk.moments.mean;
    if (bulk.moments.deviation() > 0) deviation_ = bulk.moments.deviation();
  }

  float operator()(double number) const {
    return std::isnan(number) ? 0
                              : static_cast<float>((bounds_.Apply(number) - mean_) / deviation_);
  }

 private:
  Bounds bounds_;
  double mean_ = 0;
  double deviation_ = 1;
};

float Logarithm(double number) {
  return std::isnan(number)
             ? 0
             : static_cast<float>(std::copysign(std::log1p(std::abs(number)), number));
}

// These two return a feature's ids, in order of record.

std::vector<Item> BucketsOf(const ColumnSample& sample, int buckets) {
  Histogram histogram(buckets);
  for (const double number : sample.numbers) histogram.Add(number);
  const std::vector<double> boundaries = histogram.Boundaries();
  std::vector<Item> items;
  for (uint32_t record = 0; record < sample.numbers.size(); ++record) {
    if (const double number = sample.numbers[record]; !std::isnan(number)) {
      const auto bucket = std::ranges::upper_bound(boundaries, number) - boundaries.begin();
      items.push_back({record, 1, static_cast<uint64_t>(bucket)});
    }
  }
  return items;
}

std::vector<Item> IdsOf(const ColumnSample& sample) {
  std::vector<Item> items;
  for (uint32_t record = 0; record < sample.ids.size(); ++record) {
    const auto list = std::ranges::equal_range(sample.items, record, {}, &Item::record);
    if (list.empty()) items.push_back({record, 1, sample.ids[record]});
    for (const Item& item : list)
      items.push_back({record, item.value / static_cast<float>(list.size()), item.id});
  }
  return items;
}

// Of libsvm or libffm.
struct SparseRecord {
  SparseRecord(const Survey& survey, uint32_t record) {
    for (const SurveyedColumn& field : survey.columns) {
      for (const Item& item :
           std::ranges::equal_range(field.sample.items, record, {}, &Item::record)) {
        keys.push_back(SubSeed(item.id, ends.size()));
        weights.push_back(item.value);
      }
      ends.push_back(keys.size());
    }
  }

  KeyLists lists() const { return {keys, ends, weights}; }

  std::vector<Key> keys;
  std::vector<uint32_t> ends;
  std::vector<float> weights;
};

pb::SparseScales SparseScalesOf(const Survey& survey) {
  SparseValues seen;
  for (uint32_t record = 0; record < survey.labels.size(); ++record)
    seen.Add(SparseRecord(survey, record).lists());
  SparseValues merged;
  merged.Merge(seen.ToProto());
  return merged.NeedsScales() ? merged.Scales() : pb::SparseScales();
}

void AddLabels(const Target& target, std::span<const uint32_t> chosen, Examples& examples) {
  examples.objective = {static_cast<Objective::Task>(target.task), target.outputs};
  if (target.task == pb::ModelSpec::regression) {
    const Scale scale(target.labels, kOutlyingShareOfLabels);
    for (const uint32_t record : chosen) examples.labels.push_back(scale(target.labels[record]));
    return;
  }
  for (const uint32_t record : chosen)
    examples.labels.push_back(static_cast<float>(target.labels[record]));
  std::vector<float> counts(std::max<size_t>(2, target.outputs));
  for (const double label : target.labels) {
    if (target.task == pb::ModelSpec::multiclass) {
      ++counts[static_cast<size_t>(label)];
    } else {
      counts[0] += static_cast<float>(1 - label);
      counts[1] += static_cast<float>(label);
    }
  }
  for (size_t k = counts.size() - target.outputs; k < counts.size(); ++k)
    examples.mean_scores.push_back(std::log(counts[k] / counts[0]));
}

void AddNumerics(const Survey& survey, const Reading& reading, std::span<const uint32_t> chosen,
                 Examples& examples) {
  std::vector<const SurveyedColumn*> columns;
  for (const SurveyedColumn& column : survey.columns) {
    if (reading.Makes(column, Use::kStandardized) || reading.Makes(column, Use::kLogarithm))
      columns.push_back(&column);
  }
  examples.numerics_each = columns.size();
  examples.numerics.resize(chosen.size() * columns.size());
  for (size_t c = 0; c < columns.size(); ++c) {
    const std::vector<double>& numbers = columns[c]->sample.numbers;
    const bool is_logarithm = reading.Makes(*columns[c], Use::kLogarithm);
    const Scale scale(numbers, kOutlyingShareOfNumbers);
    for (size_t i = 0; i < chosen.size(); ++i) {
      const double number = numbers[chosen[i]];
      examples.numerics[i * columns.size() + c] = is_logarithm ? Logarithm(number) : scale(number);
    }
  }
}

void AddIds(const Survey& survey, const Reading& reading, std::span<const uint32_t> chosen,
            Examples& examples) {
  std::vector<std::vector<Item>> features;
  for (const SurveyedColumn& column : survey.columns) {
    if (reading.Makes(column, Use::kIds)) features.push_back(IdsOf(column.sample));
    if (reading.Makes(column, Use::kBuckets))
      features.push_back(BucketsOf(column.sample, reading.buckets));
  }
  absl::flat_hash_map<std::pair<size_t, uint64_t>, uint32_t> keys;
  for (const uint32_t record : chosen) {
    for (size_t f = 0; f < features.size(); ++f) {
      for (const Item& item : std::ranges::equal_range(features[f], record, {}, &Item::record)) {
        examples.keys.push_back(keys.try_emplace({f, item.id}, keys.size()).first->second);
        examples.key_weights.push_back(item.value);
      }
      examples.bounds.push_back(examples.keys.size());
    }
  }
  examples.lists_each = features.size();
  examples.rows = keys.size();
}

void AddIndices(const Survey& survey, std::span<const uint32_t> chosen, Examples& examples) {
  ValueScaler scaler(SparseScalesOf(survey), survey.columns.size());
  absl::flat_hash_map<Key, uint32_t> keys;
  for (const uint32_t record : chosen) {
    const SparseRecord raw(survey, record);
    const KeyLists fields = scaler.Apply(raw.lists());
    for (const uint32_t end : fields.ends) examples.bounds.push_back(examples.keys.size() + end);
    for (const Key key : fields.keys)
      examples.keys.push_back(keys.try_emplace(key, keys.size()).first->second);
    std::ranges::copy(fields.weights, std::back_inserter(examples.key_weights));
  }
  examples.lists_each = survey.columns.size();
  examples.rows = keys.size();
}

}  // namespace

Examples ExamplesOf(const Survey& survey, const Target& target, const Reading& reading,
                    std::span<const uint32_t> chosen) {
  Examples examples{.is_sparse = survey.is_sparse};
  AddLabels(target, chosen, examples);
  if (survey.is_sparse) {
    AddIndices(survey, chosen, examples);
  } else {
    AddNumerics(survey, reading, chosen, examples);
    AddIds(survey, reading, chosen, examples);
  }
  return examples;
}

}  // namespace shoal::cli

#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/ids.h"
#include "lib/data/values/ids.h"
#include "proto/data.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// What is read beside the features.
enum class Labels {
  kNeeded,      // The labels and the records' weights, to train on.
  kToEvaluate,  // The same, but in a file without the weights' column each record weighs 1.
  kIgnored,
};

inline Labels LabelsOf(const pb::DataFile& file) {
  return file.for_evaluation() ? Labels::kToEvaluate : Labels::kNeeded;
}

// The key of an id: XXH3 of its text, seeded with XXH3 of its table's name.
Key KeyOf(std::string_view table, std::string_view id);

// What a record holds of a multiclass label.
Key KeyOfClass(std::string_view name, ValueRules rules);

inline ValueRules RulesOf(const pb::DataSpec& data) {
  return data.has_value_rules() ? static_cast<ValueRules>(data.value_rules()) : ValueRules::kLatest;
}

// The spec's features one by one, in the order in which a record holds them.
class Features {
 public:
  // A number, one element of a vector, or an age.
  struct Numeric {
    std::string name() const;  // Such as price, text[3] or joined age.
    bool is_bucketed() const { return spec->transform() == pb::FeatureSpec::bucketize; }
    // The column may be a categorical feature too.
    std::string bucket_name() const { return name() + " bucket"; }

    std::string column;
    const pb::FeatureSpec* spec;
    int element = 0;
  };

  // Any other feature of ids is like a cross of one column.
  struct Ids {
    std::string name() const;  // Such as city, city x device or joined hour.

    std::vector<std::string> columns;
    std::string table;
    const pb::FeatureSpec* spec;
    std::optional<pb::FeatureSpec::TimePart> part;
  };

  explicit Features(const pb::DataSpec& data);

  const pb::DataSpec& data() const { return *data_; }
  ValueRules rules() const { return RulesOf(*data_); }
  const std::vector<Numeric>& numerics() const { return numerics_; }
  const std::vector<Ids>& ids() const { return ids_; }

  // libsvm or libffm, whose records have indices and values in place of columns.
  bool is_sparse() const { return data_->features().empty() && data_->label().columns().empty(); }

  // What a model is given for each record: so many labels, numbers, and lists of keys.
  size_t labels() const { return std::max(1, data_->label().columns_size()); }
  size_t dense_inputs() const { return numerics_.size() - bucketed_; }
  size_t keyed_inputs(const pb::Statistics& statistics) const {
    return is_sparse() ? statistics.fields() : ids_.size() + bucketed_;
  }

  // Whether a file may lack the column, as one to evaluate may lack the records' weights.
  bool IsOptional(const std::string& column, Labels labels) const;

  // Every column that is read, and those of them that hold numbers.
  std::vector<std::string> Columns(Labels labels) const;
  std::vector<std::string> NumberColumns() const;

 private:
  void AddIds(Ids ids);
  void AddTime(const std::string& column, const pb::FeatureSpec& feature);

  std::shared_ptr<const pb::DataSpec> data_;  // The features point into it.
  std::vector<Numeric> numerics_;
  std::vector<Ids> ids_;
  size_t bucketed_ = 0;
};

}  // namespace shoal

#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <span>
#include "lib/base/ids.h"
#include "lib/data/values/ids.h"
#include "lib/spec/spec.h"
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
    // Any other feature may still meet lists in the data.
    bool declares_lists() const {
      return spec->type() == pb::FeatureSpec::map || spec->has_max_length() ||
             spec->has_separator() || spec->has_weight_column();
    }

    std::vector<std::string> columns;
    std::string table;
    const pb::FeatureSpec* spec;
    std::optional<pb::FeatureSpec::TimePart> part;
  };

  // A column of labels: the job's one, one of a regression's several, or a head's.
  struct Label {
    std::string column;  // Empty in libsvm and libffm.
    pb::ModelSpec::Task task;
    std::vector<std::string> positive;
    std::vector<std::string> classes;  // Empty if any label is one.
    std::string field;                 // Where the manifest has its `positive`.
    int given = -1;                    // As in Objective::Head.
  };

  explicit Features(const pb::JobSpec& spec);
  // For reading data alone, with a binary label if it has any.
  explicit Features(const pb::DataSpec& data);

  const pb::JobSpec& spec() const { return *spec_; }
  const pb::DataSpec& data() const { return spec_->data(); }
  const std::vector<Label>& label_columns() const { return label_columns_; }
  bool has_heads() const { return !spec_->model().heads().empty(); }
  ValueRules rules() const { return RulesOf(data()); }
  const std::vector<Numeric>& numerics() const { return numerics_; }
  const std::vector<Ids>& ids() const { return ids_; }

  // Of a retrieval job: the table of the ids by which its candidates are known.
  const std::string& CandidateTable() const;

  // libsvm or libffm, whose records have indices and values in place of columns.
  bool is_sparse() const { return data().features().empty() && data().label().columns().empty(); }

  // What a model is given for each record: so many labels, numbers, and lists of keys.
  size_t labels() const { return IsRetrieval(*spec_) ? 2 : label_columns_.size(); }
  size_t dense_inputs() const { return numerics_.size() - bucketed_; }
  size_t keyed_inputs(const pb::Statistics& statistics) const {
    return is_sparse() ? statistics.fields() : ids_.size() + bucketed_;
  }

  // Whether negativeSampling may leave out a record with these labels: no binary one is above 0.
  bool IsNegative(std::span<const float> labels) const;

  // The columns that say which records belong together, and that the model is not given as such.
  // The first is the group or the candidate, and is empty if there is neither. The segments follow.
  std::vector<std::string> TagColumns(Labels labels) const;

  // Whether a file may lack the column, as one to evaluate may lack the records' weights.
  bool IsOptional(const std::string& column, Labels labels) const;

  // Every column that is read, and those of them that hold numbers.
  std::vector<std::string> Columns(Labels labels) const;
  std::vector<std::string> NumberColumns() const;

 private:
  void AddLabels();
  void AddIds(Ids ids);
  void AddTime(const std::string& column, const pb::FeatureSpec& feature);

  std::shared_ptr<const pb::JobSpec> spec_;  // The features point into it.
  std::vector<Label> label_columns_;
  std::vector<Numeric> numerics_;
  std::vector<Ids> ids_;
  size_t bucketed_ = 0;
};

}  // namespace shoal

#include "lib/data/features/features.h"

#include <set>

#include "absl/strings/str_join.h"
#include "lib/base/hash.h"
#include "lib/data/features/values.h"

namespace shoal {

Key KeyOf(std::string_view table, std::string_view id) { return HashBytes(id, HashBytes(table)); }

Key KeyOfClass(std::string_view name) {
  std::string scratch;
  return HashBytes(CanonicalId(name, pb::Dialect::POINT, scratch));
}

Features::Features(const pb::DataSpec& data) : data_(std::make_shared<pb::DataSpec>(data)) {
  for (const pb::FeatureSpec& feature : data_->features()) {
    const auto add_ids = [&](std::vector<std::string> columns) {
      std::string table = feature.has_table() ? feature.table() : absl::StrJoin(columns, " x ");
      ids_.push_back({std::move(columns), std::move(table), &feature});
    };
    if (feature.type() == pb::FeatureSpec::cross) {
      add_ids({feature.columns().begin(), feature.columns().end()});
      continue;
    }
    for (const std::string& column : feature.columns()) {
      if (feature.type() != pb::FeatureSpec::numeric) {
        add_ids({column});
      } else if (numerics_.emplace_back(Numeric{column, &feature}).is_bucketed()) {
        ++bucketed_;
      }
    }
  }
}

bool Features::IsOptional(const std::string& column, Labels labels) const {
  return labels == Labels::kToEvaluate && column == data_->weight_column() &&
         std::ranges::count(data_->label().columns(), column) == 0 &&
         std::ranges::count(Columns(Labels::kIgnored), column) == 0;
}

std::vector<std::string> Features::Columns(Labels labels) const {
  std::vector<std::string> columns;
  std::set<std::string> seen = {""};
  const auto add = [&](const std::string& column) {
    if (seen.insert(column).second) columns.push_back(column);
  };
  if (labels != Labels::kIgnored) {
    std::ranges::for_each(data_->label().columns(), add);
    add(data_->weight_column());
  }
  for (const pb::FeatureSpec& feature : data_->features()) {
    std::ranges::for_each(feature.columns(), add);
    add(feature.weight_column());
  }
  return columns;
}

std::vector<std::string> Features::NumberColumns() const {
  std::vector<std::string> columns(data_->label().columns().begin(),
                                   data_->label().columns().end());
  columns.push_back(data_->weight_column());
  for (const Numeric& numeric : numerics_) columns.push_back(numeric.column);
  for (const Ids& feature : ids_) {
    if (!feature.spec->has_separator()) columns.push_back(feature.spec->weight_column());
  }
  std::erase(columns, "");
  return columns;
}

}  // namespace shoal

#include "lib/data/features/features.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/base/hash.h"

namespace shoal {

Key KeyOf(std::string_view table, std::string_view id) { return HashBytes(id, HashBytes(table)); }

Key KeyOfClass(std::string_view name, ValueRules rules) {
  std::string scratch;
  return HashBytes(CanonicalId(name, pb::Dialect::POINT, rules, scratch));
}

std::string Features::Numeric::name() const {
  if (spec->type() == pb::FeatureSpec::vector) return absl::StrCat(column, "[", element, "]");
  return spec->type() == pb::FeatureSpec::time ? column + " age" : column;
}

std::string Features::Ids::name() const {
  return part ? absl::StrCat(columns[0], " ", pb::FeatureSpec::TimePart_Name(*part))
              : absl::StrJoin(columns, " x ");
}

Features::Features(const pb::DataSpec& data) : data_(std::make_shared<pb::DataSpec>(data)) {
  for (const pb::FeatureSpec& feature : data_->features()) {
    if (feature.type() == pb::FeatureSpec::cross) {
      AddIds({.columns = {feature.columns().begin(), feature.columns().end()}, .spec = &feature});
      continue;
    }
    for (const std::string& column : feature.columns()) {
      if (feature.type() == pb::FeatureSpec::numeric || feature.type() == pb::FeatureSpec::vector) {
        for (int i = 0; i < std::max(1, feature.size()); ++i)
          numerics_.push_back({column, &feature, i});
      } else if (feature.type() == pb::FeatureSpec::time) {
        AddTime(column, feature);
      } else {
        AddIds({.columns = {column}, .spec = &feature});
      }
    }
  }
  bucketed_ = std::ranges::count_if(numerics_, &Numeric::is_bucketed);
}

void Features::AddIds(Ids ids) {
  ids.table = ids.spec->has_table() ? ids.spec->table() : ids.name();
  ids_.push_back(std::move(ids));
}

void Features::AddTime(const std::string& column, const pb::FeatureSpec& feature) {
  for (int i = 0; i < feature.parts_size(); ++i) {
    if (feature.parts(i) == pb::FeatureSpec::age) {
      numerics_.push_back({column, &feature});
    } else {
      AddIds({.columns = {column}, .spec = &feature, .part = feature.parts(i)});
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
    add(feature.as_of());
  }
  return columns;
}

std::vector<std::string> Features::NumberColumns() const {
  std::vector<std::string> columns(data_->label().columns().begin(),
                                   data_->label().columns().end());
  columns.push_back(data_->weight_column());
  for (const Numeric& numeric : numerics_) {
    if (numeric.spec->type() == pb::FeatureSpec::numeric) columns.push_back(numeric.column);
  }
  for (const Ids& feature : ids_) {
    if (!feature.spec->has_separator()) columns.push_back(feature.spec->weight_column());
  }
  std::erase(columns, "");
  return columns;
}

}  // namespace shoal

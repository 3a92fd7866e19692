#include "lib/data/features/features.h"

#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "lib/base/hash.h"

namespace shoal {
namespace {

pb::JobSpec JobWith(const pb::DataSpec& data) {
  pb::JobSpec spec;
  *spec.mutable_data() = data;
  return spec;
}

std::vector<std::string> Listed(const google::protobuf::RepeatedPtrField<std::string>& texts) {
  return {texts.begin(), texts.end()};
}

}  // namespace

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

Features::Features(const pb::DataSpec& data) : Features(JobWith(data)) {}

Features::Features(const pb::JobSpec& spec) : spec_(std::make_shared<pb::JobSpec>(spec)) {
  AddLabels();
  for (const pb::FeatureSpec& feature : data().features()) {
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

void Features::AddLabels() {
  const pb::ModelSpec& model = spec_->model();
  for (const pb::HeadSpec& head : model.heads()) {
    const auto given = std::ranges::find(model.heads(), head.given(), &pb::HeadSpec::name);
    label_columns_.push_back(
        {head.label(), head.task(), Listed(head.positive()), Listed(head.classes()),
         absl::StrCat("spec.model.heads[", label_columns_.size(), "]"),
         head.has_given() ? static_cast<int>(given - model.heads().begin()) : -1});
  }
  if (has_heads() || IsRetrieval(*spec_)) return;
  const pb::LabelSpec& label = data().label();
  for (int i = 0; i < std::max(1, label.columns_size()); ++i) {
    label_columns_.push_back({label.columns().empty() ? "" : label.columns(i), model.task(),
                              Listed(label.positive()), Listed(model.classes()),
                              "spec.data.label"});
  }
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

const std::string& Features::CandidateTable() const {
  return std::ranges::find_if(ids_,
                              [&](const Ids& feature) {
                                return feature.spec->type() == pb::FeatureSpec::categorical &&
                                       feature.columns[0] == spec_->model().candidate(0);
                              })
      ->table;
}

bool Features::IsNegative(std::span<const float> labels) const {
  for (size_t i = 0; i < label_columns_.size(); ++i) {
    if (label_columns_[i].task == pb::ModelSpec::binary && labels[i] > 0) return false;
  }
  return true;
}

std::vector<std::string> Features::TagColumns(Labels labels) const {
  if (labels == Labels::kIgnored) return {};
  std::vector<std::string> columns = {IsRetrieval(*spec_) ? spec_->model().candidate(0) : ""};
  if (labels == Labels::kToEvaluate || EvaluatesOnTrainingFiles(data())) {
    const pb::EvaluationSpec& evaluation = spec_->evaluation();
    if (evaluation.has_group_by()) columns[0] = evaluation.group_by();
    columns.insert(columns.end(), evaluation.segments().begin(), evaluation.segments().end());
  }
  if (columns.size() == 1 && columns[0].empty()) columns.clear();
  return columns;
}

bool Features::IsOptional(const std::string& column, Labels labels) const {
  return labels == Labels::kToEvaluate && column == data().weight_column() && !column.empty() &&
         std::ranges::count(label_columns_, column, &Label::column) == 0 &&
         std::ranges::count(TagColumns(labels), column) == 0 &&
         std::ranges::count(Columns(Labels::kIgnored), column) == 0;
}

std::vector<std::string> Features::Columns(Labels labels) const {
  std::vector<std::string> columns;
  std::set<std::string> seen = {""};
  const auto add = [&](const std::string& column) {
    if (seen.insert(column).second) columns.push_back(column);
  };
  if (labels != Labels::kIgnored) {
    std::ranges::for_each(label_columns_, add, &Label::column);
    add(data().weight_column());
  }
  for (const pb::FeatureSpec& feature : data().features()) {
    std::ranges::for_each(feature.columns(), add);
    add(feature.weight_column());
    add(feature.as_of());
  }
  std::ranges::for_each(TagColumns(labels), add);
  if (labels == Labels::kNeeded) add(data().holdout().column());
  return columns;
}

std::vector<std::string> Features::NumberColumns() const {
  std::vector<std::string> columns(label_columns_.size());
  std::ranges::transform(label_columns_, columns.begin(), &Label::column);
  columns.push_back(data().weight_column());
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

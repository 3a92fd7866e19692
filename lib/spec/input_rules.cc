#include "lib/spec/input_rules.h"

#include <set>

#include "absl/strings/str_join.h"
#include "lib/base/text.h"
#include "lib/spec/misplaced.h"
#include "lib/spec/spec.h"
#include "lib/spec/spec_rules.h"

namespace shoal {
namespace {

using Columns = google::protobuf::RepeatedPtrField<std::string>;

bool Lists(const Columns& columns, const std::string& column) {
  return std::ranges::count(columns, column) > 0;
}

std::string TableOf(const pb::FeatureSpec& feature, const std::string& column) {
  return feature.has_table() ? feature.table() : column;
}

// Those that are named in the manifest, by a `table` or by a column of ids.
std::vector<std::string> TablesOf(const pb::DataSpec& data) {
  std::set<std::string> tables;
  for (const pb::FeatureSpec& feature : data.features()) {
    if (feature.type() == pb::FeatureSpec::cross) {
      tables.insert(TableOf(feature, absl::StrJoin(feature.columns(), " x ")));
    } else if (feature.has_table() || feature.type() == pb::FeatureSpec::categorical ||
               feature.type() == pb::FeatureSpec::sequence ||
               feature.type() == pb::FeatureSpec::map) {
      for (const std::string& column : feature.columns()) tables.insert(TableOf(feature, column));
    }
  }
  return {tables.begin(), tables.end()};
}

absl::Status CheckTables(const pb::JobSpec& spec) {
  const pb::ModelSpec& model = spec.model();
  if (model.tables().empty()) return absl::OkStatus();
  SHOAL_RETURN_IF_ERROR(Refuse(
      {{IsUsersModel(spec), "model.tables", "your own model declares its tables in its code"},
       {model.type() == pb::ModelSpec::linear, "model.tables", "linear has no embeddings"},
       {spec.data().features().empty(), "model.tables",
        "libsvm and libffm have no named tables"}}));
  const std::vector<std::string> known = TablesOf(spec.data());
  std::set<std::string> seen;
  for (int i = 0; i < model.tables_size(); ++i) {
    const pb::TableSpec& table = model.tables(i);
    const std::string field = absl::StrFormat("model.tables[%d]", i);
    if (std::ranges::count(known, table.name()) == 0 || Printable(table.name()) != table.name()) {
      return Invalid("spec.%s.name: no feature has the table %s; %s", field, Quoted(table.name()),
                     Suggestion(table.name(), known));
    }
    if (!seen.insert(table.name()).second)
      return Invalid("spec.%s.name: %s is listed twice", field, Quoted(table.name()));
    constexpr const char* kNoFile = "there is no file to read it `from`";
    SHOAL_RETURN_IF_ERROR(
        Refuse({{table.has_id_column() && !table.has_from(), field + ".idColumn", kNoFile},
                {table.has_vector_column() && !table.has_from(), field + ".vectorColumn", kNoFile},
                {table.frozen() && !table.has_from() && !spec.training().has_warm_start(),
                 field + ".frozen", "without `from` or a warm start the table would stay empty"}}));
    if (table.has_from())
      SHOAL_RETURN_IF_ERROR(CheckLocation("spec." + field + ".from", table.from()));
  }
  return absl::OkStatus();
}

bool IsCategorical(const pb::DataSpec& data, const std::string& column) {
  return std::ranges::any_of(data.features(), [&](const pb::FeatureSpec& feature) {
    return feature.type() == pb::FeatureSpec::categorical && Lists(feature.columns(), column);
  });
}

absl::Status CompleteSide(const char* path, const pb::DataSpec& data, Columns& side) {
  SHOAL_RETURN_IF_ERROR(ExpandRanges(path, side));
  std::set<std::string> known;
  for (const pb::FeatureSpec& feature : data.features())
    known.insert(feature.columns().begin(), feature.columns().end());
  for (const std::string& column : side) {
    if (known.contains(column)) continue;
    return Invalid("%s: %s is not in spec.data.features; %s", path, Quoted(column),
                   Suggestion(column, std::vector(known.begin(), known.end())));
  }
  return absl::OkStatus();
}

absl::Status CompleteAttention(const pb::DataSpec& data, pb::ModelSpec& model) {
  std::set<std::string> attended;
  for (const pb::FeatureSpec& feature : data.features()) {
    for (const std::string& column : feature.columns()) {
      if (feature.type() == pb::FeatureSpec::sequence) attended.insert(TableOf(feature, column));
    }
  }
  if (attended.empty())
    return Invalid("spec.model.type: din needs a feature of the type sequence, such as a history");
  if (!model.candidate().empty()) return absl::OkStatus();
  for (const pb::FeatureSpec& feature : data.features()) {
    for (const std::string& column : feature.columns()) {
      if (feature.type() != pb::FeatureSpec::categorical ||
          attended.erase(TableOf(feature, column)) == 0)
        continue;
      model.add_candidate(column);
    }
  }
  if (!model.candidate().empty()) return absl::OkStatus();
  return Invalid(
      "spec.model.candidate: din needs an id to compare a sequence with; name its column here, or "
      "give it the sequence's table");
}

absl::Status CompleteTowers(const pb::DataSpec& data, pb::ModelSpec& model) {
  if (model.candidate().empty())
    return Invalid("spec.model.candidate: is required for retrieval, such as [item]");
  const bool names_query = !model.query().empty();
  for (int i = 0; i < data.features_size(); ++i) {
    const Columns& columns = data.features(i).columns();
    for (const std::string& column : columns) {
      const bool is_candidate = Lists(model.candidate(), column);
      if (data.features(i).type() == pb::FeatureSpec::cross &&
          is_candidate != Lists(model.candidate(), columns[0])) {
        return Invalid(
            "spec.data.features[%d].columns: crosses the query with the candidate, which "
            "retrieval must keep apart; remove it",
            i);
      }
      if (is_candidate && Lists(model.query(), column))
        return Invalid("spec.model.query: %s is in spec.model.candidate too", Quoted(column));
      if (is_candidate || Lists(model.query(), column)) continue;
      if (names_query) {
        return Invalid(
            "spec.data.features[%d].columns: %s is in neither spec.model.query nor "
            "spec.model.candidate; add it to one",
            i, Quoted(column));
      }
      model.add_query(column);
    }
  }
  if (!model.query().empty()) return absl::OkStatus();
  return Invalid("spec.model.query: every feature is the candidate's; add one for the query");
}

}  // namespace

absl::Status CompleteInputs(pb::JobSpec& spec) {
  pb::ModelSpec& model = *spec.mutable_model();
  const bool attends = model.type() == pb::ModelSpec::din;
  SHOAL_RETURN_IF_ERROR(
      Refuse({{!model.query().empty() && !IsRetrieval(spec), "model.query", "is for retrieval"},
              {!model.candidate().empty() && !IsRetrieval(spec) && !attends, "model.candidate",
               "is for retrieval and din"}}));
  SHOAL_RETURN_IF_ERROR(CheckTables(spec));
  SHOAL_RETURN_IF_ERROR(CompleteSide("spec.model.query", spec.data(), *model.mutable_query()));
  SHOAL_RETURN_IF_ERROR(
      CompleteSide("spec.model.candidate", spec.data(), *model.mutable_candidate()));
  for (int i = 0; i < model.candidate_size() && (attends || i == 0); ++i) {
    if (IsCategorical(spec.data(), model.candidate(i))) continue;
    return Invalid("spec.model.candidate[%d]: %s must be a categorical feature, the candidate's id",
                   i, Quoted(model.candidate(i)));
  }
  if (attends) return CompleteAttention(spec.data(), model);
  return IsRetrieval(spec) ? CompleteTowers(spec.data(), model) : absl::OkStatus();
}

}  // namespace shoal

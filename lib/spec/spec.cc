#include "lib/spec/spec.h"

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "lib/base/encoding.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/spec/spec_rules.h"
#include "lib/spec/yaml.h"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

absl::Status ApplyOverride(const std::string& assignment, Json& document) {
  const size_t equals = assignment.find('=');
  if (equals == std::string::npos || equals == 0) {
    return Invalid("expected FIELD=VALUE, such as spec.training.epochs=3");
  }
  const std::string path = assignment.substr(0, equals);
  Json* node = &document;
  for (const absl::string_view step :
       absl::StrSplit(path, absl::ByAnyChar(".[]"), absl::SkipEmpty())) {
    size_t index = 0;
    if (node->is_array() && absl::SimpleAtoi(step, &index) && index < node->size()) {
      node = &(*node)[index];
    } else if (node->is_object() || node->is_null()) {
      node = &(*node)[std::string(step)];
    } else {
      return Invalid("the manifest has no place for %s", Quoted(std::string(step)));
    }
  }
  SHOAL_ASSIGN_OR_RETURN(*node, ParseYaml(assignment.substr(equals + 1)));
  return absl::OkStatus();
}

// An empty list reads like a missing one, which would quietly bring back the default layers.
absl::Status RefuseEmptyHidden(const Json& document, const pb::ModelSpec& model) {
  const Json::json_pointer hidden("/spec/model/hidden");
  if (!HasHiddenLayers(model) || !document.contains(hidden) ||
      document.at(hidden) != Json::array()) {
    return absl::OkStatus();
  }
  return Invalid("spec.model.hidden: may not be empty; for no hidden layers use type linear or fm");
}

// What is left of a spec without the fields that may change.
Json ModelDefinition(const pb::JobSpec& spec) {
  pb::JobSpec definition;
  *definition.mutable_data() = spec.data();
  definition.mutable_data()->clear_train();
  definition.mutable_data()->clear_eval();
  definition.mutable_data()->clear_stream();
  definition.mutable_data()->clear_max_bad_records();
  definition.mutable_data()->clear_encoding();
  *definition.mutable_model() = spec.model();
  *definition.mutable_evaluation() = spec.evaluation();
  *definition.mutable_training() = spec.training();
  definition.mutable_training()->clear_epochs();
  definition.mutable_training()->clear_max_steps();
  definition.mutable_training()->clear_batches_per_call();
  definition.mutable_ps()->set_partitions(spec.ps().partitions());
  return ToJson(definition);
}

// Releases without the field read Unicode, or else Windows-1252. A job that one of them began may
// name those, since any other encoding would change the ids that it has learnt.
std::optional<std::string> EncodingDifference(const pb::DataSpec& was, const pb::DataSpec& is) {
  const std::string encoding = StandardEncoding(is.encoding());
  if (encoding == StandardEncoding(was.encoding())) return std::nullopt;
  if (was.has_encoding()) {
    return absl::StrFormat("spec.data.encoding was %s and is now %s", Quoted(was.encoding()),
                           is.has_encoding() ? Quoted(is.encoding()) : "unset");
  }
  if (encoding == kWindows1252 || encoding.starts_with("UTF-16")) return std::nullopt;
  return absl::StrFormat(
      "spec.data.encoding was unset and is now %s, but only windows-1252, utf-16le or utf-16be "
      "can be added",
      Quoted(is.encoding()));
}

}  // namespace

absl::StatusOr<pb::Job> ParseJob(const std::string& yaml, std::span<const std::string> overrides) {
  SHOAL_ASSIGN_OR_RETURN(Json document, ParseYaml(yaml));
  if (document.is_null()) return Invalid("the manifest is empty");
  for (const std::string& assignment : overrides) {
    SHOAL_RETURN_IF_ERROR(
        Within("--set " + Printable(assignment), ApplyOverride(assignment, document)));
  }
  pb::Job job;
  SHOAL_RETURN_IF_ERROR(FromJson(document, job));
  SHOAL_RETURN_IF_ERROR(RefuseEmptyHidden(document, job.spec().model()));
  SHOAL_RETURN_IF_ERROR(CompleteAndCheck(job));
  return job;
}

int PartitionsFor(const pb::PsSpec& ps) {
  constexpr unsigned kUsual = 64;
  constexpr unsigned kFewestPerPs = 4;
  if (ps.has_partitions()) return ps.partitions();
  const int most_ps = std::max(ps.replicas(), ps.autoscale().max_replicas());
  return static_cast<int>(std::max(kUsual, std::bit_ceil(kFewestPerPs * most_ps)));
}

std::optional<std::string> ModelDifference(const pb::JobSpec& stored, const pb::JobSpec& wanted) {
  // The batches trained so far might not all be among the fewer.
  if (const pb::TrainingSpec &was = stored.training(), &is = wanted.training();
      is.has_max_steps() && (!was.has_max_steps() || is.max_steps() < was.max_steps())) {
    return absl::StrFormat("spec.training.maxSteps was %s and is now %d, but can only be raised",
                           was.has_max_steps() ? std::to_string(was.max_steps()) : "unset",
                           is.max_steps());
  }
  if (IsStream(stored) != IsStream(wanted)) {
    return absl::StrFormat(
        "it trained on %s; to carry its model over, name it in spec.training.warmStart.from",
        IsStream(stored) ? "a stream, and this one has spec.data.train"
                         : "spec.data.train, and this one has a stream");
  }
  if (auto difference = EncodingDifference(stored.data(), wanted.data())) return difference;
  const Json before = ModelDefinition(stored);
  const Json after = ModelDefinition(wanted);
  const Json patch = Json::diff(before, after);
  if (patch.empty()) return std::nullopt;

  // A list is shown whole, unless it holds maps.
  Json::json_pointer field(patch.front()["path"].get<std::string>());
  const Json& parent = before.at(field.parent_pointer());
  if (parent.is_array()) field.pop_back();
  std::string path = "spec";
  for (const absl::string_view step : absl::StrSplit(field.to_string(), '/', absl::SkipEmpty())) {
    const bool is_index = absl::ascii_isdigit(step.front());
    absl::StrAppend(&path, is_index ? "[" : ".", step, is_index ? "]" : "");
  }
  const auto show = [&](const Json& side) {
    constexpr size_t kLongest = 200;
    const std::string text = side.contains(field) ? Dump(side.at(field)) : "unset";
    return Printable(text.size() > kLongest ? text.substr(0, kLongest) + "..." : text);
  };
  return absl::StrFormat("%s was %s and is now %s", path, show(before), show(after));
}

}  // namespace shoal

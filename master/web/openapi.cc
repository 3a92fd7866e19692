#include "master/web/openapi.h"

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/spec/yaml.h"
#include "proto/rule.pb.h"
#include "proto/status.pb.h"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;
using Field = google::protobuf::FieldDescriptor;
using google::protobuf::Descriptor;

// All that neither the routes nor the messages say.
constexpr const char* kFrame = R"(
openapi: 3.1.0
info: {title: A Shoal job's master, version: "1"}
paths: {}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: The job's token}
  responses:
    "400": {description: The request is bad}
    "401": {description: The job's token is missing or wrong}
    "403": {description: A master on loopback was called by a foreign name}
    "409": {description: "The job has ended, the role is autoscaled, or a rollback is under way"}
    "413": {description: The body is too large}
    "426": {description: "Under mutualTls, the token must come over TLS or from the same machine"}
    "431": {description: The header is too large}
    "503": {description: The master is still starting}
  schemas:
    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties: {code: {type: string}, message: {type: string}}
    ScaleRequest:
      description: ps may be at most the number of the model's partitions. A null is as nothing.
      additionalProperties: false
      anyOf:
        - {required: [workers], properties: {workers: {type: integer}}}
        - {required: [ps], properties: {ps: {type: integer}}}
    RollbackRequest:
      description: >-
        `to` is a kept checkpoint's number or "latest", and unset it is the published one. `skip`
        passes over all that was read since, and `skipUntil` instead over what arrived before a past
        time, such as 2024-03-01T12:00:00Z. A null is as nothing.
      additionalProperties: false
    ScrapeTargets:
      type: array
      items:
        type: object
        required: [targets, labels]
        properties:
          targets: {type: array, items: {type: string}}
          labels: {type: object, additionalProperties: {type: string}}
)";

Json Reference(const char* section, std::string_view name) {
  return {{"$ref", std::string("#/components/").append(section).append("/").append(name)}};
}

Json JsonContent(std::string_view schema) {
  return {{"application/json", {{"schema", Reference("schemas", schema)}}}};
}

// Such as JobStatus.Member.
std::string NameOf(const Descriptor& type) {
  return type.full_name().substr(type.file()->package().size() + 1);
}

Json SchemaOfNumber(const Field& field) {
  Json schema = {{"type", field.cpp_type() == Field::CPPTYPE_DOUBLE ? "number" : "integer"}};
  if (field.cpp_type() == Field::CPPTYPE_INT32) schema["format"] = "int32";
  if (field.cpp_type() == Field::CPPTYPE_INT64) schema["format"] = "int64";
  const pb::Rule& rule = field.options().GetExtension(pb::rule);
  if (rule.has_min()) schema["minimum"] = rule.min();
  if (rule.has_max()) schema["maximum"] = rule.max();
  if (rule.has_above()) schema["exclusiveMinimum"] = rule.above();
  if (rule.has_below()) schema["exclusiveMaximum"] = rule.below();
  return schema;
}

Json SchemaOfValue(const Field& field) {
  switch (field.cpp_type()) {
    case Field::CPPTYPE_MESSAGE: return Reference("schemas", NameOf(*field.message_type()));
    case Field::CPPTYPE_STRING: return {{"type", "string"}};
    case Field::CPPTYPE_BOOL: return {{"type", "boolean"}};
    case Field::CPPTYPE_ENUM: {
      Json schema = {{"type", "string"}};
      for (int i = 0; i < field.enum_type()->value_count(); ++i)
        schema["enum"].push_back(field.enum_type()->value(i)->name());
      return schema;
    }
    default: return SchemaOfNumber(field);
  }
}

// Adds what ToJson() writes for `type`, and for the messages within it.
void AddSchemas(const Descriptor& type, Json& schemas) {
  if (schemas.contains(NameOf(type))) return;
  Json schema = {{"type", "object"}};
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    const Field& element = field.is_map() ? *field.message_type()->map_value() : field;
    const pb::Rule& rule = field.options().GetExtension(pb::rule);
    const Json value = SchemaOfValue(element);
    if (element.message_type() != nullptr) AddSchemas(*element.message_type(), schemas);
    if (rule.flatten()) {
      schema["patternProperties"]["At[0-9]+$"] = value;
      continue;
    }
    schema["properties"][field.json_name()] =
        field.is_map()        ? Json{{"type", "object"}, {"additionalProperties", value}}
        : field.is_repeated() ? Json{{"type", "array"}, {"items", value}}
                              : value;
    if ((field.is_repeated() && !rule.omit_empty()) || field.has_default_value())
      schema["required"].push_back(field.json_name());
  }
  schemas[NameOf(type)] = std::move(schema);
}

Json Describe(const Operation& operation) {
  Json described = {{"operationId", operation.id}, {"summary", operation.summary}};
  const Json token = {{"token", Json::array()}};
  // Reading needs it only with spec.security.tokenForReading.
  if (operation.use == Use::kRead) described["security"] = Json::array({Json::object(), token});
  if (operation.use == Use::kChange) described["security"] = Json::array({token});
  if (!operation.takes.empty())
    described["requestBody"] = {{"required", true}, {"content", JsonContent(operation.takes)}};

  const bool is_media_type = operation.gives.find('/') != std::string_view::npos;
  described["responses"]["200"] = {
      {"description", "Done"},
      {"content", is_media_type ? Json{{std::string(operation.gives), Json::object()}}
                                : JsonContent(operation.gives)}};
  std::vector<int> refusals = {403, 413, 431};
  if (operation.use != Use::kNone) refusals.insert(refusals.end(), {401, 426});
  refusals.insert(refusals.end(), operation.refusals.begin(), operation.refusals.end());
  std::ranges::sort(refusals);
  for (const int status : refusals)
    described["responses"][std::to_string(status)] = Reference("responses", std::to_string(status));
  return described;
}

}  // namespace

std::string DescribeMasterApi(const std::vector<Operation>& operations) {
  absl::StatusOr<Json> api = ParseYaml(kFrame);
  SHOAL_CHECK(api.ok());
  for (const Operation& operation : operations) {
    (*api)["paths"][std::string(operation.path)][absl::AsciiStrToLower(operation.method)] =
        Describe(operation);
  }
  for (Json& refusal : (*api)["components"]["responses"]) refusal["content"] = JsonContent("Error");

  Json& schemas = (*api)["components"]["schemas"];
  const auto& messages = *pb::JobStatus::descriptor()->file();
  for (int i = 0; i < messages.message_type_count(); ++i)
    AddSchemas(*messages.message_type(i), schemas);
  for (const std::string message : {"Scale", "Rollback"}) {
    Json request = schemas[message];
    for (Json& field : request["properties"]) field["type"] = Json::array({field["type"], "null"});
    schemas[message + "Request"].update(request);
  }
  return Dump(*api, 2) + "\n";
}

}  // namespace shoal

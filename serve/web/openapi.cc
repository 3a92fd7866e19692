#include "serve/web/openapi.h"

#include <nlohmann/json.hpp>

#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/data/features/features.h"
#include "lib/spec/yaml.h"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kApi = R"(
openapi: 3.1.0
info:
  title: shoal serve
  version: "1"
  description: The routes under /v2 are those of the Open Inference Protocol, and are left out.
paths:
  /v1/predict:
    post:
      operationId: predict
      summary: A prediction for each record, in order
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf:
                - $ref: "#/components/schemas/Record"
                - {type: array, items: {$ref: "#/components/schemas/Record"}}
          application/x-ndjson: {schema: {$ref: "#/components/schemas/Record"}}
      responses:
        "200":
          description: One model made all of them
          content: {application/json: {schema: {$ref: "#/components/schemas/Predictions"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/rank:
    post:
      operationId: rank
      summary: A prediction for each candidate, in order, with the context's fields that it lacks
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [candidates]
              additionalProperties: false
              properties:
                context: {$ref: "#/components/schemas/Record"}
                candidates: {type: array, items: {$ref: "#/components/schemas/Record"}}
      responses:
        "200":
          description: One model made all of them
          content: {application/json: {schema: {$ref: "#/components/schemas/Predictions"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/retrieve:
    post:
      operationId: retrieve
      summary: A retrieval model's best candidates for a query
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [query]
              additionalProperties: false
              properties:
                query: {$ref: "#/components/schemas/Record"}
                k: {type: integer, minimum: 1, maximum: 10000, default: 10}
                exclude: {type: array, items: {type: [string, number]}}
      responses:
        "200":
          description: The best comes first
          content: {application/json: {schema: {$ref: "#/components/schemas/Candidates"}}}
        default: {$ref: "#/components/responses/Error"}
  /v1/model:
    get:
      operationId: getModel
      summary: The model that is served
      responses:
        "200":
          description: Its checkpoint, columns and outputs
          content: {application/json: {schema: {$ref: "#/components/schemas/Model"}}}
        default: {$ref: "#/components/responses/Error"}
  /healthz:
    get:
      operationId: getHealth
      responses:
        "200": {description: The server is alive, content: {text/plain: {}}}
  /readyz:
    get:
      operationId: getReadiness
      responses:
        "200": {description: It has a model and is not shutting down, content: {text/plain: {}}}
        default: {$ref: "#/components/responses/Error"}
  /metrics:
    get:
      operationId: getMetrics
      responses:
        "200": {description: For Prometheus, content: {text/plain: {}}}
  /openapi.json:
    get:
      operationId: getOpenApi
      responses:
        "200": {description: This description, content: {application/json: {}}}
components:
  responses:
    Error:
      description: >-
        400 for a bad request, 401, 403 or 426 for one that is not let in, 413 or 431 for one that
        is too large, 500 if the model fails, and 503 while there is none
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Record:
      type: object
      description: As in a file of JSON Lines. Other fields are passed over if it has every column.
    Predictions:
      type: object
      required: [job, checkpoint, modelVersion, predictions]
      properties:
        job: {type: string}
        checkpoint: {type: integer}
        modelVersion: {type: integer}
        predictions:
          type: array
          items:
            type: object
            required: [prediction]
            properties:
              prediction:
                description: The probability, the first value, or the likeliest class
                type: [number, string]
              outputs:
                description: By class or label, if there are several
                type: object
                additionalProperties: {type: number}
    Candidates:
      type: object
      required: [job, checkpoint, modelVersion, candidates]
      properties:
        job: {type: string}
        checkpoint: {type: integer}
        modelVersion: {type: integer}
        candidates:
          type: array
          items:
            type: object
            required: [id, score]
            properties: {id: {type: string}, score: {type: number}}
    Model:
      type: object
      required: [name, type, task, modelVersion, checkpoint, time, columns, outputs]
      properties:
        name: {type: string}
        type: {type: string}
        task: {enum: [binary, multiclass, regression, retrieval]}
        modelVersion: {type: integer}
        checkpoint: {type: integer}
        time: {type: string, format: date-time}
        columns: {type: array, items: {type: string}}
        outputs: {type: array, items: {type: string}}
    Error:
      type: object
      required: [error]
      properties:
        error:
          type: object
          required: [code, message]
          properties: {code: {type: string}, message: {type: string}}
)";

void AddColumns(const Features& features, Json& record) {
  const auto list_of = [](const char* type) {
    return Json{{"type", "array"}, {"items", {{"type", type}}}};
  };
  Json& columns = record["properties"];
  if (features.is_sparse()) {
    columns = {
        {"field", list_of("integer")}, {"index", list_of("integer")}, {"value", list_of("number")}};
    record["required"] = Json::array({"index"});
    return;
  }
  const Json value = Json::array({"string", "number", "boolean", "null"});
  Json values = value;
  values.push_back("array");
  for (const std::string& column : features.Columns(Labels::kIgnored))
    columns[column] = {{"type", values}, {"items", {{"type", value}}}};
  const Json number = Json::array({"number", "null"});
  for (const pb::FeatureSpec& feature : features.data().features()) {
    for (const std::string& column : feature.columns()) {
      if (feature.type() == pb::FeatureSpec::numeric) {
        columns[column] = {{"type", number}};
      } else if (feature.type() == pb::FeatureSpec::vector) {
        columns[column] = {{"type", Json::array({"array", "null"})}, {"items", {{"type", number}}}};
      } else if (feature.type() == pb::FeatureSpec::map) {
        columns[column] = {{"type", Json::array({"object", "null"})},
                           {"additionalProperties", {{"type", number}}}};
      }
    }
  }
}

}  // namespace

std::string DescribeServeApi(const SavedModel* model) {
  absl::StatusOr<Json> api = ParseYaml(kApi);
  SHOAL_CHECK(api.ok());
  if (model != nullptr)
    AddColumns(Features(model->spec()), (*api)["components"]["schemas"]["Record"]);
  return Dump(*api, 2) + "\n";
}

}  // namespace shoal

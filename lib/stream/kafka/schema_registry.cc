#include "lib/stream/kafka/schema_registry.h"

#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "lib/base/clock.h"
#include "lib/base/status.h"
#include "lib/stream/kafka/client.h"

namespace shoal {

absl::StatusOr<const AvroSchema*> SchemaRegistry::Find(uint32_t id) {
  if (const auto known = known_.find(id); known != known_.end()) return &known->second;
  if (id == unknown_id_ && Now() < unknown_until_) return why_unknown_;
  absl::StatusOr<AvroSchema> schema = Fetch(id);
  if (schema.ok()) return &known_.emplace(id, *std::move(schema)).first->second;
  if (absl::IsNotFound(schema.status())) {
    unknown_id_ = id;
    why_unknown_ = schema.status();
    unknown_until_ = Now() + absl::Seconds(1);
  }
  return schema.status();
}

absl::StatusOr<AvroSchema> SchemaRegistry::Fetch(uint32_t id) {
  constexpr int kNoSuchSchema = 40403;  // A plain 404 says that the URL is wrong.
  const std::string url(absl::StripSuffix(spec_.url(), "/"));
  if (!client_) {
    SHOAL_ASSIGN_OR_RETURN(client_, HttpClient::WithCurl(url, {.timeout = absl::Seconds(5),
                                                               .ca_file = spec_.ca_file()}));
  }
  HttpRequest request{.method = "GET", .path = absl::StrCat("/schemas/ids/", id)};
  if (spec_.has_username()) {
    SHOAL_ASSIGN_OR_RETURN(const std::string password,
                           SecretFrom(spec_.password_env(), "schemaRegistry.passwordEnv"));
    request.authorization = "Basic " + absl::Base64Escape(spec_.username() + ":" + password);
  }
  SHOAL_ASSIGN_OR_RETURN(const HttpResponse response, client_->Call(request));
  const auto body = nlohmann::json::parse(response.body, nullptr, /*allow_exceptions=*/false);
  if (body.contains("error_code") && body.at("error_code") == kNoSuchSchema) {
    return Error(absl::StatusCode::kNotFound, "names the schema %d, which %s does not have", id,
                 url);
  }
  if (response.status != 200 || !body.contains("schema") || !body.at("schema").is_string()) {
    const bool passes = response.status >= 500 || response.status == 408 || response.status == 429;
    return Error(passes ? absl::StatusCode::kUnavailable : absl::StatusCode::kInvalidArgument,
                 "spec.data.stream.kafka.schemaRegistry: %s answered %d, with no schema for id %d",
                 url, response.status, id);
  }
  absl::StatusOr<AvroSchema> schema = AvroSchema::Parse(body.at("schema"));
  if (schema.ok()) return schema;
  return Error(absl::StatusCode::kNotFound, "names the schema %d, which %s", id,
               schema.status().message());
}

}  // namespace shoal

#pragma once

#include <google/protobuf/message.h>

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "absl/status/status.h"

// JSON for people, by reflection. Protobuf's own mapping will not do: it writes 64-bit numbers as
// strings, accepts the wrong types, and does not say where an error is.
namespace shoal {

// Reads `json` into `message`, enforcing each field's pb::Rule and setting every declared default.
// An error begins with the field's path, such as spec.training.batchSize.
absl::Status FromJson(const nlohmann::ordered_json& json, google::protobuf::Message& message);
absl::Status FromJsonText(const std::string& text, google::protobuf::Message& message);

// Whether that is why FromJson() failed.
bool IsUnknownField(const absl::Status& error);

// For what Shoal itself wrote, perhaps a later release of it: unknown fields are passed over.
absl::Status FromOwnJsonText(const std::string& text, google::protobuf::Message& message);

// Fields that are set or have a declared default, and all lists but those with omit_empty.
nlohmann::ordered_json ToJson(const google::protobuf::Message& message);
std::string ToJsonText(const google::protobuf::Message& message, int indent = -1);

// The least that reads as `json` does, for a message of that type. So a release that lacks a field
// can read it, unless the field is in use.
nlohmann::ordered_json WithoutDefaults(const nlohmann::ordered_json& json,
                                       const google::protobuf::Message& message);

// Text for any JSON value. Bytes that are not UTF-8 are replaced.
std::string Dump(const nlohmann::ordered_json& json, int indent = -1);

}  // namespace shoal

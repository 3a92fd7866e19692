#include "lib/base/proto_json.h"

#include <google/protobuf/util/json_util.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <vector>

#include <map>
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "proto/rule.pb.h"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;
using Field = google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

constexpr const char* kUnknownField = "shoal.dev/UnknownField";

std::string Describe(const Json& value) {
  if (value.is_string()) return "the text " + Quoted(value.get_ref<const std::string&>());
  if (value.is_boolean()) return "the boolean " + value.dump();
  if (value.is_number()) return "the number " + value.dump();
  if (value.is_null()) return "nothing";
  return value.is_array() ? "a list" : "a map";
}

absl::Status WrongType(const std::string& path, const char* wanted, const Json& value,
                       const char* advice = "") {
  return Invalid("%s: expected %s, but found %s%s", path.empty() ? "the document" : path, wanted,
                 Describe(value), advice);
}

absl::StatusOr<double> ReadNumber(const Json& value, const Field& field, const std::string& path) {
  const bool whole = field.cpp_type() != Field::CPPTYPE_DOUBLE;
  if (!value.is_number()) return WrongType(path, whole ? "a whole number" : "a number", value);
  const double number = value.get<double>();
  if (whole && number != std::floor(number)) return WrongType(path, "a whole number", value);

  const pb::Rule& rule = field.options().GetExtension(pb::rule);
  double limit = std::numeric_limits<double>::max();
  if (whole) limit = field.cpp_type() == Field::CPPTYPE_INT32 ? 0x1p31 - 1 : 0x1p62;
  const double min = rule.has_min() ? rule.min() : -limit;
  const double max = rule.has_max() ? rule.max() : limit;
  const auto beyond = [&](const char* relation, double bound) {
    return Invalid("%s: must be %s %.16g, but is %.16g", path, relation, bound, number);
  };
  if (rule.has_above() && number <= rule.above()) return beyond("above", rule.above());
  if (rule.has_below() && number >= rule.below()) return beyond("below", rule.below());
  if (number < min) return beyond("at least", min);
  if (number > max) return beyond("at most", max);
  return number;
}

absl::StatusOr<std::string> ReadText(const Json& value, const std::string& path) {
  if (value.is_string()) return value.get<std::string>();
  return WrongType(path, "text", value,
                   value.is_structured()
                       ? ""
                       : "; quote it, because YAML does not read a bare y, no, on, null or 010 "
                         "as text");
}

absl::StatusOr<int> ReadEnum(const Json& value, const Field& field, const std::string& path) {
  std::vector<std::string> names;
  for (int i = 0; i < field.enum_type()->value_count(); ++i) {
    const auto& choice = *field.enum_type()->value(i);
    if (value == choice.name()) return choice.number();
    names.push_back(choice.name());
  }
  const std::string given = value.is_string() ? value.get<std::string>() : Dump(value);
  return Invalid("%s: unknown value %s; %s", path, Quoted(given), Suggestion(given, names));
}

const pb::Rule& RuleOf(const Field& field) { return field.options().GetExtension(pb::rule); }

// Whether the manifest's schema says nothing of its fields.
bool IsOpen(const google::protobuf::Descriptor* type) {
  return type == pb::PodPart::descriptor() || type == pb::FreeMap::descriptor();
}

// Whether a map of fields that is absent stands for one with its defaults.
bool IsImplied(const Field& field) {
  const auto* type = field.message_type();
  if (type == nullptr || IsOpen(type) || field.is_repeated()) return false;
  for (int i = 0; i < type->field_count(); ++i) {
    if (RuleOf(*type->field(i)).required()) return false;
  }
  return !RuleOf(field).as_given() && !RuleOf(field).never_implied();
}

absl::Status ReadMessage(const Json& json, Message& message, const std::string& path,
                         bool with_defaults);

// Sets a singular field, or adds to a repeated one.
absl::Status ReadValue(const Json& value, Message& message, const Field& field,
                       const std::string& path) {
  const Reflection& reflection = *message.GetReflection();
  const auto store = [&](auto set, auto add, const auto& read) {
    if (read.ok()) (reflection.*(field.is_repeated() ? add : set))(&message, &field, *read);
    return read.status();
  };
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32:
      return store(&Reflection::SetInt32, &Reflection::AddInt32, ReadNumber(value, field, path));
    case Field::CPPTYPE_INT64:
      return store(&Reflection::SetInt64, &Reflection::AddInt64, ReadNumber(value, field, path));
    case Field::CPPTYPE_DOUBLE:
      return store(&Reflection::SetDouble, &Reflection::AddDouble, ReadNumber(value, field, path));
    case Field::CPPTYPE_STRING:
      return store(&Reflection::SetString, &Reflection::AddString, ReadText(value, path));
    case Field::CPPTYPE_ENUM:
      return store(&Reflection::SetEnumValue, &Reflection::AddEnumValue,
                   ReadEnum(value, field, path));
    case Field::CPPTYPE_BOOL:
      if (!value.is_boolean()) return WrongType(path, "true or false", value);
      reflection.SetBool(&message, &field, value.get<bool>());
      return absl::OkStatus();
    default:
      return ReadMessage(value,
                         field.is_repeated() ? *reflection.AddMessage(&message, &field)
                                             : *reflection.MutableMessage(&message, &field),
                         path, /*with_defaults=*/!RuleOf(field).as_given());
  }
}

absl::Status ReadField(const Json& value, Message& message, const Field& field,
                       const std::string& path) {
  if (field.is_map()) {
    if (!value.is_object()) return WrongType(path, "a map", value);
    for (const auto& [key, text] : value.items()) {
      SHOAL_RETURN_IF_ERROR(ReadText(text, path + "." + Printable(key)).status());
      SHOAL_RETURN_IF_ERROR(ReadValue({{"key", key}, {"value", text}}, message, field, path));
    }
    return absl::OkStatus();
  }
  if (!field.is_repeated()) return ReadValue(value, message, field, path);
  if (!value.is_array()) return WrongType(path, "a list", value, "; write it as [a, b]");
  for (size_t i = 0; i < value.size(); ++i) {
    SHOAL_RETURN_IF_ERROR(ReadValue(value[i], message, field, absl::StrFormat("%s[%d]", path, i)));
  }
  return absl::OkStatus();
}

// `index` is -1 for a singular field.
Json ValueOf(const Message& message, const Field& field, int index) {
  const Reflection& reflection = *message.GetReflection();
  const auto load = [&](auto get, auto get_repeated) -> Json {
    return index < 0 ? (reflection.*get)(message, &field)
                     : (reflection.*get_repeated)(message, &field, index);
  };
  switch (field.cpp_type()) {
    case Field::CPPTYPE_INT32: return load(&Reflection::GetInt32, &Reflection::GetRepeatedInt32);
    case Field::CPPTYPE_INT64: return load(&Reflection::GetInt64, &Reflection::GetRepeatedInt64);
    case Field::CPPTYPE_DOUBLE: return load(&Reflection::GetDouble, &Reflection::GetRepeatedDouble);
    case Field::CPPTYPE_STRING: return load(&Reflection::GetString, &Reflection::GetRepeatedString);
    case Field::CPPTYPE_BOOL: return reflection.GetBool(message, &field);
    case Field::CPPTYPE_ENUM:
      return (index < 0 ? reflection.GetEnum(message, &field)
                        : reflection.GetRepeatedEnum(message, &field, index))
          ->name();
    default:
      return ToJson(index < 0 ? reflection.GetMessage(message, &field)
                              : reflection.GetRepeatedMessage(message, &field, index));
  }
}

// Of a list, or of a map, whose keys are sorted.
Json ValuesOf(const Message& message, const Field& field) {
  Json list = Json::array();
  for (int i = 0; i < message.GetReflection()->FieldSize(message, &field); ++i)
    list.push_back(ValueOf(message, field, i));
  if (!field.is_map()) return list;
  std::map<std::string, Json> sorted;
  for (Json& entry : list) sorted[entry["key"].get<std::string>()] = std::move(entry["value"]);
  return sorted;
}

// Puts the entries of flattened maps back under their fields' names, as protobuf expects them.
void Unflatten(const google::protobuf::Descriptor& type, Json& json) {
  if (!json.is_object()) return;
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    if (RuleOf(field).flatten()) {
      Json entries = Json::object();
      for (const auto& [key, value] : json.items()) {
        if (value.is_number() && type.FindFieldByCamelcaseName(key) == nullptr)
          entries[key] = value;
      }
      json[field.json_name()] = std::move(entries);
      continue;
    }
    const auto* inner =
        (field.is_map() ? *field.message_type()->map_value() : field).message_type();
    const auto given = json.find(field.json_name());
    if (inner == nullptr || given == json.end()) continue;
    if (!field.is_repeated()) {
      Unflatten(*inner, *given);
    } else {
      for (Json& element : *given) Unflatten(*inner, element);
    }
  }
}

absl::Status ReadMessage(const Json& json, Message& message, const std::string& path,
                         bool with_defaults) {
  if (!json.is_object()) return WrongType(path, "a map of fields", json);
  if (auto* map = dynamic_cast<pb::FreeMap*>(&message)) map->set_json(Dump(nlohmann::json(json)));
  if (IsOpen(message.GetDescriptor())) return absl::OkStatus();
  const std::string prefix = path.empty() ? "" : path + ".";
  const auto& type = *message.GetDescriptor();
  std::vector<std::string> names(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) names[i] = type.field(i)->json_name();
  for (const auto& [key, value] : json.items()) {
    if (std::ranges::find(names, key) == names.end()) {
      absl::Status unknown =
          Invalid("%s%s: unknown field; %s", prefix, Printable(key), Suggestion(key, names));
      unknown.SetPayload(kUnknownField, {});
      return unknown;
    }
  }
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    const std::string field_path = prefix + names[i];
    const auto given = json.find(names[i]);
    const bool absent = given == json.end() || given->is_null();  // Kubernetes drops nulls too.
    if (RuleOf(field).required() && (absent || (given->is_array() && given->empty()))) {
      return Invalid("%s: is required%s", field_path, absent ? "" : ", and may not be empty");
    }
    if (!absent) {
      SHOAL_RETURN_IF_ERROR(ReadField(*given, message, field, field_path));
    } else if (with_defaults && field.has_default_value()) {
      SHOAL_RETURN_IF_ERROR(ReadValue(ValueOf(message, field, -1), message, field, field_path));
    } else if (IsImplied(field)) {
      SHOAL_RETURN_IF_ERROR(ReadValue(Json::object(), message, field, field_path));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status FromJson(const Json& json, Message& message) {
  return ReadMessage(json, message, "", /*with_defaults=*/true);
}

absl::Status FromJsonText(const std::string& text, Message& message) {
  constexpr int kDeepest = 32;
  bool too_deep = false;
  const auto bound_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*parsed*/) {
    too_deep = too_deep || depth > kDeepest;
    return !too_deep;
  };
  const Json json = Json::parse(text, bound_depth, /*allow_exceptions=*/false);
  if (json.is_discarded() || too_deep) return Invalid("not valid JSON: %s", Quoted(text));
  return FromJson(json, message);
}

bool IsUnknownField(const absl::Status& error) {
  return error.GetPayload(kUnknownField).has_value();
}

absl::Status FromOwnJsonText(const std::string& text, Message& message) {
  google::protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  Json json = Json::parse(text, /*cb=*/nullptr, /*allow_exceptions=*/false);
  Unflatten(*message.GetDescriptor(), json);
  if (json.is_object() &&
      google::protobuf::util::JsonStringToMessage(Dump(json), &message, options).ok()) {
    return absl::OkStatus();
  }
  return Invalid("not a %s: %s", message.GetDescriptor()->name(), Quoted(text));
}

Json ToJson(const Message& message) {
  const Reflection& reflection = *message.GetReflection();
  const auto& type = *message.GetDescriptor();
  if (const auto* map = dynamic_cast<const pb::FreeMap*>(&message))
    return Json::parse(map->json(), /*cb=*/nullptr, /*allow_exceptions=*/false);
  Json json = Json::object();
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    if (!field.is_repeated()) {
      if (reflection.HasField(message, &field) || field.has_default_value())
        json[field.json_name()] = ValueOf(message, field, -1);
    } else if (RuleOf(field).flatten()) {
      json.update(ValuesOf(message, field));
    } else if (!RuleOf(field).omit_empty() || reflection.FieldSize(message, &field) > 0) {
      json[field.json_name()] = ValuesOf(message, field);
    }
  }
  return json;
}

Json WithoutDefaults(const Json& json, const Message& message) {
  Json kept = Json::object();
  const auto& type = *message.GetDescriptor();
  const std::unique_ptr<Message> blank(message.New());
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    const auto given = json.find(field.json_name());
    if (given == json.end() || field.message_type() == pb::PodPart::descriptor()) continue;
    if (field.has_default_value() && *given == ValueOf(*blank, field, -1)) continue;
    const bool nested = given->is_object() && field.message_type() != nullptr &&
                        !IsOpen(field.message_type()) && !field.is_repeated() &&
                        !RuleOf(field).as_given();
    Json value = nested
                     ? WithoutDefaults(*given, blank->GetReflection()->GetMessage(*blank, &field))
                     : *given;
    if (!nested || !value.empty()) kept[field.json_name()] = std::move(value);
  }
  return kept;
}

std::string ToJsonText(const Message& message, int indent) { return Dump(ToJson(message), indent); }

std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace shoal

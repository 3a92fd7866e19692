#include "lib/data/formats/avro.h"

#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>

#include "absl/numeric/int128.h"
#include "absl/strings/match.h"
#include "lib/base/status.h"

namespace shoal {

// Whatever is wrong with the bytes, it reads nothing beyond them and soon comes to an end.
class AvroSchema::Reading {
 public:
  Reading(std::string_view bytes, NamedColumns& columns, BatchBuilder& builder)
      : rest_(bytes), columns_(columns), builder_(builder) {}

  bool is_whole() const { return is_intact_ && rest_.empty(); }

  void ReadFields(const Type& record, const std::string& prefix, size_t depth) {
    for (size_t i = 0; i < record.parts.size() && IsShallow(depth); ++i)
      ReadField(*record.parts[i], prefix + record.names[i], depth + 1);
  }

 private:
  // A map's keys are read as fields if some column asks for one, as those of JSON's objects are.
  void ReadField(const Type& declared, const std::string& name, size_t depth) {
    const Type& type = Chosen(declared);
    if (type.kind == Kind::kRecord && !columns_.IsWanted(name))
      return ReadFields(type, name + ".", depth);
    if (type.kind == Kind::kMap && columns_.HasWantedField(name) && !columns_.IsWanted(name)) {
      return ForEachItem([&] {
        const std::string key(Take(Long()));
        if (IsShallow(depth)) ReadField(*type.parts.front(), name + "." + key, depth + 1);
      });
    }
    const Value value = ReadValue(type, depth);
    if (const int column = columns_.Take(name, builder_); column >= 0) builder_[column] = value;
  }

  template <typename ReadItem>
  void ForEachItem(ReadItem read_item) {
    for (int64_t count = 0; (count = Long()) != 0;) {
      if (count < 0) Long();  // The block's size in bytes.
      for (; count != 0 && is_intact_; count += count < 0 ? 1 : -1) read_item();
    }
  }

  bool Expect(bool holds) { return is_intact_ = is_intact_ && holds; }
  bool IsShallow(size_t depth) {
    constexpr size_t kMostValues = 1 << 22;  // Nulls take no bytes.
    return Expect(depth <= kDeepestNesting && ++values_ <= kMostValues);
  }

  std::string_view Take(uint64_t size) {
    return Expect(size <= rest_.size()) ? std::exchange(rest_, rest_.substr(size)).substr(0, size)
                                        : "";
  }

  int64_t Long() {
    uint64_t bits = 0;
    for (int shift = 0; Expect(shift < 64 && !rest_.empty()); shift += 7) {
      const auto byte = static_cast<uint8_t>(Take(1).front());
      bits |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return static_cast<int64_t>(bits >> 1 ^ -(bits & 1));
    }
    return 0;
  }

  template <typename Number>
  Number Fixed() {
    Number number = 0;
    Take(sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
    return number;
  }

  const Type& Chosen(const Type& type) {
    static const Type& nothing = *new Type{Kind::kNull};
    if (type.kind != Kind::kUnion) return type;
    const uint64_t branch = Long();
    return Expect(branch < type.parts.size()) ? *type.parts[branch] : nothing;
  }

  Value ReadValue(const Type& declared, size_t depth) {
    if (!IsShallow(depth)) return {};
    switch (const Type& type = Chosen(declared); type.kind) {
      case Kind::kBoolean: return Value::Boolean(Fixed<uint8_t>() != 0);
      case Kind::kLong: return type.nanos_each > 0 ? TimeOf(type) : Value::Integer(Long());
      case Kind::kFloat: return Value::Float(Fixed<float>());
      case Kind::kDouble: return Value::Double(Fixed<double>());
      case Kind::kBytes:
      case Kind::kFixed: {
        const std::string_view bytes = Take(type.kind == Kind::kFixed ? type.size : Long());
        return type.scale ? DecimalOf(bytes, *type.scale) : builder_.arena().Bytes(bytes);
      }
      case Kind::kEnum: {
        const uint64_t symbol = Long();
        return Expect(symbol < type.names.size()) ? builder_.arena().Text(type.names[symbol])
                                                  : Value();
      }
      case Kind::kArray:
      case Kind::kMap:
      case Kind::kRecord: return ReadItems(type, depth);
      default: return {};
    }
  }

  Value ReadItems(const Type& type, size_t depth) {
    std::vector<Value> items;
    for (size_t i = 0; type.kind == Kind::kRecord && i < type.parts.size(); ++i) {
      items.push_back(builder_.arena().Text(type.names[i]));
      items.push_back(ReadValue(*type.parts[i], depth + 1));
    }
    const bool has_pairs = type.kind == Kind::kArray && IsPair(*type.parts.front());
    const auto read_item = [&] {
      if (type.kind == Kind::kMap) items.push_back(builder_.arena().Bytes(Take(Long())));
      for (const Type* part : has_pairs ? type.parts.front()->parts : type.parts)
        items.push_back(ReadValue(*part, depth + 1));
    };
    if (type.kind != Kind::kRecord) ForEachItem(read_item);
    if (!is_intact_ || !std::ranges::all_of(items, &Value::is_single)) return Value::Nested();
    const std::span<const Value> kept = builder_.arena().Keep(items);
    return type.kind == Kind::kArray && !has_pairs ? Value::List(kept)
                                                   : Value::Map(kept, /*is_reshaped=*/has_pairs);
  }

  // Avro's maps have only text for keys, so other maps are written as lists of these.
  static bool IsPair(const Type& type) {
    return type.kind == Kind::kRecord && type.names.size() == 2 && type.names[0] == "key" &&
           type.names[1] == "value";
  }

  // People write the largest long for "never", so a time beyond all reach is missing and not bad.
  Value TimeOf(const Type& type) {
    const absl::int128 micros = absl::int128(Long()) * type.nanos_each / 1000;
    return INT64_MIN <= micros && micros <= INT64_MAX ? Value::Time(static_cast<int64_t>(micros))
                                                      : Value();
  }

  Value DecimalOf(std::string_view bytes, int scale) {
    if (bytes.empty()) return {};
    const bool is_negative = static_cast<int8_t>(bytes.front()) < 0;
    if (bytes.size() > sizeof(absl::uint128)) {
      double size = 0;
      for (const char byte : bytes)
        size = size * 256 + static_cast<uint8_t>(is_negative ? ~byte : byte);
      return Value::Double((is_negative ? -size - 1 : size) / std::pow(10.0, scale));
    }
    absl::uint128 bits = is_negative ? absl::Uint128Max() : 0;
    for (const char byte : bytes) bits = bits << 8 | static_cast<uint8_t>(byte);
    std::string digits = absl::StrFormat("%0*d", scale + 1, is_negative ? -bits : bits);
    if (scale > 0) digits.insert(digits.size() - scale, ".");
    return Value::Numeral(builder_.arena().Keep(is_negative ? "-" + digits : digits));
  }

  std::string_view rest_;
  NamedColumns& columns_;
  BatchBuilder& builder_;
  bool is_intact_ = true;
  size_t values_ = 0;
};

absl::StatusOr<AvroSchema> AvroSchema::Parse(const std::string& text) {
  AvroSchema schema;
  try {
    schema.root_ = schema.Compile(nlohmann::json::parse(text), "", 0);
  } catch (const nlohmann::json::exception&) {
    schema.root_ = nullptr;
  }
  if (schema.root_ == nullptr || schema.root_->kind != Kind::kRecord)
    return Invalid("is not the Avro schema of a record, or refers to another schema");
  return schema;
}

AvroSchema::Type& AvroSchema::Add(Kind kind) {
  return *types_.emplace_back(std::make_unique<Type>(Type{kind}));
}

void AvroSchema::ReadAttributes(const nlohmann::json& schema, Type& type) {
  if (type.kind == Kind::kFixed) type.size = schema.at("size");
  if (type.kind == Kind::kEnum) schema.at("symbols").get_to(type.names);
  constexpr int kMostDigits = 300;
  const std::string logical = schema.value("logicalType", "");
  if (logical == "decimal") type.scale = std::clamp(schema.value("scale", 0), 0, kMostDigits);
  if (logical == "date") type.nanos_each = absl::ToInt64Nanoseconds(absl::Hours(24));
  if (logical.ends_with("timestamp-millis")) type.nanos_each = 1'000'000;
  if (logical.ends_with("timestamp-micros")) type.nanos_each = 1'000;
  if (logical.ends_with("timestamp-nanos")) type.nanos_each = 1;
}

const AvroSchema::Type* AvroSchema::Compile(const nlohmann::json& schema, const std::string& space,
                                            size_t depth) {
  static const auto& kinds = *new std::map<std::string, Kind>{
      {"null", Kind::kNull},    {"boolean", Kind::kBoolean}, {"int", Kind::kLong},
      {"long", Kind::kLong},    {"float", Kind::kFloat},     {"double", Kind::kDouble},
      {"bytes", Kind::kBytes},  {"string", Kind::kBytes},    {"fixed", Kind::kFixed},
      {"enum", Kind::kEnum},    {"array", Kind::kArray},     {"map", Kind::kMap},
      {"record", Kind::kRecord}};
  const auto in_full = [](const std::string& name, const std::string& within) {
    return within.empty() || absl::StrContains(name, '.') ? name : within + "." + name;
  };
  if (depth > kDeepestNesting) return nullptr;
  if (schema.is_array()) {
    Type& either = Add(Kind::kUnion);
    for (const nlohmann::json& branch : schema) {
      const Type* part = either.parts.emplace_back(Compile(branch, space, depth + 1));
      if (part == nullptr || part->kind == Kind::kUnion) return nullptr;
    }
    return &either;
  }
  const nlohmann::json& name = schema.is_string() ? schema : schema.at("type");
  if (!name.is_string()) return Compile(name, space, depth + 1);
  if (!kinds.contains(name)) {
    const auto known = named_.find(in_full(name, space));
    return known != named_.end() ? known->second : named_[name];
  }

  Type& type = Add(kinds.at(name));
  if (schema.is_string()) return type.kind < Kind::kFixed ? &type : nullptr;
  std::string own_space = space;
  if (type.kind == Kind::kFixed || type.kind == Kind::kEnum || type.kind == Kind::kRecord) {
    const nlohmann::json given = schema.value("namespace", nlohmann::json());
    const std::string full =
        in_full(schema.at("name"), given.is_null() ? space : given.get<std::string>());
    named_[full] = &type;
    own_space = absl::StrContains(full, '.') ? full.substr(0, full.rfind('.')) : "";
  }
  if (type.kind == Kind::kArray) type.parts = {Compile(schema.at("items"), space, depth + 1)};
  if (type.kind == Kind::kMap) type.parts = {Compile(schema.at("values"), space, depth + 1)};
  for (size_t i = 0; type.kind == Kind::kRecord && i < schema.at("fields").size(); ++i) {
    const nlohmann::json& field = schema.at("fields").at(i);
    type.names.push_back(field.at("name"));
    type.parts.push_back(Compile(field.at("type"), own_space, depth + 1));
  }

  ReadAttributes(schema, type);
  return std::ranges::count(type.parts, nullptr) == 0 ? &type : nullptr;
}

void AvroSchema::Read(std::string_view bytes, int64_t line, NamedColumns& columns,
                      BatchBuilder& builder) const {
  columns.BeginRecord(line, builder);
  Reading reading(bytes, columns, builder);
  reading.ReadFields(*root_, "", 0);
  if (!reading.is_whole()) builder.Spoil("does not match its Avro schema");
}

}  // namespace shoal

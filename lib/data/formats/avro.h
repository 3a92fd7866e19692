#pragma once

#include <map>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/formats/batch_builder.h"
#include "lib/data/formats/named_columns.h"

namespace shoal {

// Reads single records in Avro's binary encoding. Avro's C library will not do, since it ignores
// logical types and allocates whatever length a damaged message claims.
class AvroSchema {
 public:
  // `text` is the schema's JSON, which must be of a record.
  static absl::StatusOr<AvroSchema> Parse(const std::string& text);

  // Makes `bytes` the builder's record, or spoils that. The field b of a record a is the column
  // a.b.
  void Read(std::string_view bytes, int64_t line, NamedColumns& columns,
            BatchBuilder& builder) const;

 private:
  class Reading;
  enum class Kind {
    kNull,
    kBoolean,
    kLong,
    kFloat,
    kDouble,
    kBytes,
    kFixed,
    kEnum,
    kArray,
    kMap,
    kUnion,
    kRecord
  };
  struct Type {
    Kind kind;
    std::vector<const Type*> parts;  // A record's fields, a union's branches, or what a list holds.
    std::vector<std::string> names;  // Of those fields, or an enum's symbols.
    size_t size = 0;                 // Of a fixed.
    std::optional<int> scale;        // Of a decimal.
    int64_t nanos_each = 0;          // Of a date or timestamp: its unit.
  };

  static void ReadAttributes(const nlohmann::json& schema, Type& type);
  // Returns null if it is no type, and may throw what nlohmann/json does.
  const Type* Compile(const nlohmann::json& schema, const std::string& space, size_t depth);
  Type& Add(Kind kind);

  std::vector<std::unique_ptr<Type>> types_;
  std::map<std::string, const Type*> named_;
  const Type* root_ = nullptr;
};

}  // namespace shoal

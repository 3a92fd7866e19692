#include <nlohmann/json.hpp>

#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/data/values/value_reader.h"
#include "serve/results/prediction_writer.h"

namespace shoal {
namespace {

std::string JsonString(const std::string& text) { return Dump(nlohmann::ordered_json(text)); }

// Numbers are written digit by digit, since a JSON library would round a long one.
void AppendJsonOf(const Value& value, std::string& json) {
  using Type = Value::Type;
  if (value.is_single()) {
    const std::string text = TextOf(value);
    const bool is_real = value.type() == Type::kFloat || value.type() == Type::kDouble;
    if (value.is_null()) {
      json += "null";
    } else if (is_real && value.real() == 0) {
      json += std::signbit(value.real()) ? "-0.0" : "0.0";
    } else if (is_real && std::isfinite(value.real())) {
      json += text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
    } else {
      const bool is_bare = value.type() == Type::kTruth || value.type() == Type::kInteger ||
                           value.type() == Type::kNumeral;
      json += is_bare ? text : JsonString(text);
    }
    return;
  }
  const bool is_map = value.type() == Type::kMap;
  json += is_map ? '{' : '[';
  for (size_t i = 0; i < value.items().size(); ++i) {
    if (i > 0) json += ',';
    if (is_map) json += JsonString(TextOf(value.items()[i++])) + ':';
    AppendJsonOf(value.items()[i], json);
  }
  json += is_map ? '}' : ']';
}

class JsonLinesWriter final : public PredictionWriter {
 public:
  explicit JsonLinesWriter(PredictionTable table) : PredictionWriter(std::move(table)) {
    for (const std::string& name : table_.names)
      openings_.push_back((openings_.empty() ? '{' : ',') + JsonString(name) + ':');
  }

  absl::Status Finish() override { return absl::OkStatus(); }

 private:
  absl::Status Write(const Columns& columns, const std::string& path) override {
    std::string json;
    for (size_t row = 0; row < columns.back()->values.size(); ++row) {
      for (size_t column = 0; column < columns.size(); ++column) {
        SHOAL_RETURN_IF_ERROR(CheckExact(columns[column]->values[row], column, path));
        json += openings_[column];
        AppendJsonOf(columns[column]->values[row], json);
      }
      json += "}\n";
    }
    return table_.sink(json);
  }

  std::vector<std::string> openings_;  // What stands before each column's value.
};

}  // namespace

std::unique_ptr<PredictionWriter> NewJsonLinesWriter(PredictionTable table) {
  return std::make_unique<JsonLinesWriter>(std::move(table));
}

}  // namespace shoal

#include "serve/web/open_inference.h"

#include <cstring>
#include <nlohmann/json.hpp>

#include "lib/base/encoding.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/features/features.h"
#include "serve/web/json_text.h"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kOutput = "predictions";

// Null if `json` has no such field, or is no object.
const Json& FieldOf(const Json& json, const char* name) {
  static const Json null;
  const auto found = json.find(name);
  return found == json.end() ? null : *found;
}

void Flatten(const Json& data, std::vector<Json>& values) {
  if (!data.is_array()) return values.push_back(data);
  for (const Json& item : data) Flatten(item, values);
}

// JSON would make a null of an infinity, and so a missing value.
template <typename Number>
Json JsonOf(Number number) {
  if constexpr (std::is_floating_point_v<Number>) {
    if (std::isinf(number)) return "inf";
  }
  return number;
}

template <typename Stored, typename Meant = Stored>
bool UnpackNumbers(std::string_view bytes, std::vector<Json>& values) {
  for (Stored number{}; bytes.size() >= sizeof number; bytes.remove_prefix(sizeof number)) {
    std::memcpy(&number, bytes.data(), sizeof number);
    values.push_back(JsonOf(static_cast<Meant>(number)));
  }
  return bytes.empty();
}

bool UnpackTexts(std::string_view bytes, std::vector<Json>& values) {
  for (uint32_t size = 0; bytes.size() >= sizeof size; bytes.remove_prefix(size)) {
    std::memcpy(&size, bytes.data(), sizeof size);
    bytes.remove_prefix(sizeof size);
    if (size > bytes.size()) return false;
    values.emplace_back(TextOfBytes(bytes.substr(0, size)));
  }
  return bytes.empty();
}

// It takes its bytes, if it has any, from the front of `rest`.
absl::StatusOr<std::vector<Json>> ValuesOf(const Json& input, std::string_view& rest) {
  static const std::map<Json, bool (*)(std::string_view, std::vector<Json>&)> unpackers = {
      {"BYTES", UnpackTexts},
      {"BOOL", UnpackNumbers<uint8_t, bool>},
      {"INT8", UnpackNumbers<int8_t>},
      {"UINT8", UnpackNumbers<uint8_t>},
      {"INT16", UnpackNumbers<int16_t>},
      {"UINT16", UnpackNumbers<uint16_t>},
      {"INT32", UnpackNumbers<int32_t>},
      {"UINT32", UnpackNumbers<uint32_t>},
      {"INT64", UnpackNumbers<int64_t>},
      {"UINT64", UnpackNumbers<uint64_t>},
      {"FP32", UnpackNumbers<float>},
      {"FP64", UnpackNumbers<double>}};
  std::vector<Json> values;
  const Json& size = FieldOf(FieldOf(input, "parameters"), "binary_data_size");
  if (size.is_null()) {
    if (!FieldOf(input, "data").is_array()) return Invalid("needs \"data\", a list of its values");
    Flatten(FieldOf(input, "data"), values);
    return values;
  }
  const auto unpack = unpackers.find(FieldOf(input, "datatype"));
  if (unpack == unpackers.end())
    return Invalid("its datatype must be BYTES, BOOL, FP32, FP64 or one of whole numbers");
  if (!size.is_number_unsigned() || size.get<size_t>() > rest.size() ||
      !unpack->second(rest.substr(0, size.get<size_t>()), values))
    return Invalid("its binary_data_size does not fit its datatype, or the bytes after the JSON");
  rest.remove_prefix(size.get<size_t>());
  return values;
}

// Rows of a tensor are all as long, so a shorter list is filled up with nulls or empty texts.
Json ListOf(std::span<Json> row) {
  while (!row.empty() && (row.back().is_null() || row.back() == Json("")))
    row = row.first(row.size() - 1);
  return Json::array_t(std::make_move_iterator(row.begin()), std::make_move_iterator(row.end()));
}

// Its cell for each record.
absl::StatusOr<std::vector<Json>> ColumnOf(const Json& input, bool has_only_lists,
                                           size_t most_records, std::string_view& rest) {
  const Json& shape = FieldOf(input, "shape");
  if (!shape.is_array() || shape.empty() || shape.size() > 2 ||
      !std::ranges::all_of(shape, &Json::is_number_unsigned))
    return Invalid("its shape must be [records] or [records, values]");
  const size_t records = shape[0];
  const size_t each = shape.size() == 1 ? 1 : shape[1].get<size_t>();
  if (records > most_records) {
    return Error(absl::StatusCode::kResourceExhausted, "has more than %s; send fewer at once",
                 Counted(static_cast<int64_t>(most_records), "record"));
  }
  SHOAL_ASSIGN_OR_RETURN(std::vector<Json> values, ValuesOf(input, rest));
  if ((records > 0 && each > values.size()) || records * each != values.size()) {
    return Invalid("has %s, which do not fit its shape %s", Counted(std::ssize(values), "value"),
                   Dump(shape));
  }
  if (each == 1 && !has_only_lists) return values;
  std::vector<Json> lists;
  lists.reserve(records);
  for (size_t i = 0; i < records; ++i)
    lists.push_back(ListOf(std::span(values).subspan(i * each, each)));
  return lists;
}

Json TensorOf(const std::string& name, const char* datatype, std::vector<int64_t> shape) {
  return {{"name", name}, {"datatype", datatype}, {"shape", std::move(shape)}};
}

Json InputsOf(const SavedModel& saved) {
  const Features features(saved.spec());
  if (features.is_sparse()) {
    return {TensorOf("field", "INT64", {-1, -1}), TensorOf("index", "INT64", {-1, -1}),
            TensorOf("value", "FP64", {-1, -1})};
  }
  Json inputs = Json::array();
  for (const std::string& column : features.Columns(Labels::kIgnored)) {
    const auto numeric = std::ranges::find(features.numerics(), column, &Features::Numeric::column);
    if (numeric != features.numerics().end() && numeric->spec->type() != pb::FeatureSpec::time) {
      inputs.push_back(TensorOf(column, "FP64", {-1, std::max(1, numeric->spec->size())}));
    } else {
      const bool is_single = std::ranges::count(saved.statistics().single_columns(), column) > 0;
      inputs.push_back(TensorOf(column, "BYTES", {-1, is_single ? 1 : -1}));
    }
  }
  return inputs;
}

}  // namespace

absl::StatusOr<InferRequest> InferRequest::Parse(std::string_view body, bool has_only_lists,
                                                 size_t most_records) {
  // The names are repeated for each record, so a small request could otherwise make a huge text.
  constexpr size_t kMostBytes = 64 << 20;
  SkipSpaces(body);
  const absl::StatusOr<std::string_view> text = TakeJsonValue(body);
  SHOAL_RETURN_IF_ERROR(Within("the request", text.status()));
  const Json request = Json::parse(*text, nullptr, false);
  const Json& inputs = FieldOf(request, "inputs");
  if (!inputs.is_array() || inputs.empty())
    return Invalid("the request must be a JSON object with \"inputs\", a tensor for each column");
  for (const Json& output : FieldOf(request, "outputs")) {
    if (FieldOf(output, "name") != kOutput)
      return Invalid("outputs: the model's only one is \"%s\"", kOutput);
  }

  std::vector<std::string> records;
  size_t bytes = 0;
  for (const Json& input : inputs) {
    const Json& name = FieldOf(input, "name");
    if (!name.is_string()) return Invalid("inputs: each needs a \"name\", which is its column's");
    const std::string place = "the input " + Quoted(name.get_ref<const std::string&>());
    const auto cells = ColumnOf(input, has_only_lists, most_records, body);
    SHOAL_RETURN_IF_ERROR(Within(place, cells.status()));
    if (&input == &inputs.front()) records.resize(cells->size());
    if (cells->size() != records.size()) {
      return Invalid("%s: has %s, and the first input has %d", place,
                     Counted(std::ssize(*cells), "record"), records.size());
    }
    const std::string opening = (&input == &inputs.front() ? "{" : ",") + Dump(name) + ":";
    if ((bytes += opening.size() * records.size()) > kMostBytes)
      return absl::ResourceExhaustedError("the request is too large; send fewer records at once");
    for (size_t i = 0; i < records.size(); ++i) records[i] += opening + Dump((*cells)[i]);
  }

  InferRequest parsed{.records = records.empty() ? "[]" : ""};
  for (const std::string& record : records) parsed.records += record + "}\n";
  if (const Json& id = FieldOf(request, "id"); id.is_string()) parsed.id = id;
  return parsed;
}

std::string InferRequest::Answer(const std::string& model, int64_t version, size_t outputs,
                                 std::span<const float> predictions) const {
  std::string json = absl::StrFormat(R"({"model_name":%s,"model_version":"%d",%s"outputs":[)"
                                     R"({"name":"%s","datatype":"FP32","shape":[%d,%d],"data":[)",
                                     Dump(model), version, id ? "\"id\":" + Dump(*id) + "," : "",
                                     kOutput, predictions.size() / outputs, outputs);
  for (size_t i = 0; i < predictions.size(); ++i)
    absl::StrAppendFormat(&json, "%s%.9g", i == 0 ? "" : ",", predictions[i]);
  return json + "]}]}\n";
}

std::string DescribeInferenceServer() {
  return Dump({{"name", "shoal"}, {"version", SHOAL_VERSION}, {"extensions", Json::array()}}) +
         "\n";
}

std::string DescribeInferenceModel(const std::string& name, int64_t version,
                                   const SavedModel& saved) {
  const auto outputs = static_cast<int64_t>(saved.objective().outputs);
  return Dump({{"name", name},
               {"versions", Json::array({std::to_string(version)})},
               {"platform", "shoal"},
               {"inputs", InputsOf(saved)},
               {"outputs", Json::array({TensorOf(kOutput, "FP32", {-1, outputs})})}}) +
         "\n";
}

}  // namespace shoal

// A safetensors file is the size of its header, that header in JSON, and the tensors end to end.
#include <array>
#include <set>

#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "serve/export/exported_model.h"
#include "serve/export/row_coding.h"
#include "serve/export/safetensors_reader.h"
#include "serve/export/variables.h"
#include "serve/export/writers.h"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kVersionWithFewerBits = 3;

struct Entry {
  std::string name;
  std::string dtype;
  size_t value_bytes;
  Shape shape;
  size_t bytes;
  ByteSource write;
};

Entry ValuesOf(const ExportedVariable& variable) {
  const size_t size = SizeOf(variable.type);
  return {variable.name,
          absl::StrFormat("%c%d", IsFloat(variable.type) ? 'F' : 'I', 8 * size),
          size,
          variable.shape,
          variable.bytes(),
          [&variable](const ByteSink& sink) {
            return variable.read([&](Id /*key*/, std::string_view values) { return sink(values); });
          }};
}

const float* FloatsIn(std::string_view row) { return reinterpret_cast<const float*>(row.data()); }

Entry CodedValuesOf(const ExportedVariable& variable, const RowCoding& coding) {
  return {variable.name,
          coding.dtype(),
          coding.value_bytes(),
          variable.shape,
          variable.shape[0] * coding.bytes(),
          [&variable, coding](const ByteSink& sink) {
            std::string coded;
            return variable.read([&](Id /*key*/, std::string_view row) {
              if (coding.Encode(FloatsIn(row), coded)) return sink(coded);
              return Invalid("--bits: %s has values that are too large for 16 bits; leave it out",
                             Quoted(variable.name));
            });
          }};
}

Entry ScalesOf(const ExportedVariable& variable, const RowCoding& coding) {
  return {variable.name + "/scales",
          "F32",
          sizeof(float),
          {variable.shape[0]},
          variable.shape[0] * sizeof(float),
          [&variable, coding](const ByteSink& sink) {
            return variable.read([&](Id /*key*/, std::string_view row) {
              const float scale = coding.ScaleOf(FloatsIn(row));
              return sink(BytesAt(&scale));
            });
          }};
}

Entry KeysOf(const ExportedVariable& variable) {
  const int64_t rows = variable.shape[0];
  const int halves = variable.key_halves;
  return {variable.table + "/keys",
          "I64",
          sizeof(int64_t),
          halves == 1 ? Shape{rows} : Shape{rows, halves},
          rows * halves * sizeof(int64_t),
          [&variable, halves](const ByteSink& sink) {
            return variable.read([&](Id key, std::string_view /*values*/) {
              const std::array both = {key.high, key.low};
              return sink(BytesAt(&both[2 - halves], halves));
            });
          }};
}

std::string HeaderOf(const std::vector<Entry>& entries) {
  Json header = Json::object();
  size_t offset = 0;
  for (const Entry& entry : entries) {
    header[entry.name] = {{"dtype", entry.dtype},
                          {"shape", entry.shape},
                          {"data_offsets", {offset, offset + entry.bytes}}};
    offset += entry.bytes;
  }
  std::string text = Dump(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t size = text.size();
  return std::string(BytesAt(&size)) + text;
}

pb::ExportedModel TensorsOf(const Json& described, int bits) {
  pb::ExportedModel exported;
  exported.set_bits(bits);
  for (const Json& facts : described) {
    pb::ExportedModel::Tensors& own =
        (*exported.mutable_tensors())[facts["name"].get<std::string>()];
    own.set_values(facts["tensor"].get<std::string>());
    own.set_keys(facts.value("keys", ""));
    own.set_scales(facts.value("scales", ""));
    if (facts.contains("keys")) own.set_rows(facts["shape"][0]);
  }
  return exported;
}

}  // namespace

absl::Status WriteSafetensors(const SavedModel& model, const ExportOptions& options,
                              NewFolder& folder, Json& description) {
  const std::vector<ExportedVariable> variables = VariablesToExport(model);
  std::vector<Entry> entries;
  std::set<std::string> taken = {"__metadata__"};
  const auto add = [&](Entry entry) {
    while (!taken.insert(entry.name).second) entry.name += '_';
    return entries.emplace_back(std::move(entry)).name;
  };
  const auto places = PlacesOf(model.layout());
  Json described = Json::array();
  for (const ExportedVariable& variable : variables) {
    Json& facts = described.emplace_back(variable.Describe());
    facts["file"] = kSafetensorsFile;
    const auto place = places.find(variable.name);
    if (options.bits == 32 || place == places.end() || place->second.table < 0) {
      facts["tensor"] = add(ValuesOf(variable));
      continue;
    }
    const RowCoding coding(model.config().kernels(), options.bits, SizeOf(*place->second.variable));
    facts["type"] = coding.type();
    facts["tensor"] = add(CodedValuesOf(variable, coding));
    if (coding.has_scale()) facts["scales"] = add(ScalesOf(variable, coding));
    description["formatVersion"] = kVersionWithFewerBits;
  }
  // A program's variable may have the name of a table, and other keys.
  std::map<std::pair<std::string, bool>, std::string> keys_by_table;
  for (size_t i = 0; i < variables.size(); ++i) {
    if (variables[i].key_halves == 0) continue;
    std::string& keys =
        keys_by_table[{variables[i].table, variables[i].table == variables[i].name}];
    if (keys.empty()) keys = add(KeysOf(variables[i]));
    described[i]["keys"] = keys;
  }
  // The format allows no gaps, so the wide types go first for every tensor to be aligned.
  std::ranges::sort(entries, [](const Entry& a, const Entry& b) {
    return a.value_bytes != b.value_bytes ? a.value_bytes > b.value_bytes : a.name < b.name;
  });
  if (model.spec().has_data())
    SHOAL_RETURN_IF_ERROR(WriteExportedModel(model, TensorsOf(described, options.bits), folder));
  description["variables"] = std::move(described);
  return folder.Stream(kSafetensorsFile, [&](const ByteSink& sink) {
    SHOAL_RETURN_IF_ERROR(sink(HeaderOf(entries)));
    for (const Entry& entry : entries) SHOAL_RETURN_IF_ERROR(entry.write(sink));
    return absl::OkStatus();
  });
}

}  // namespace shoal

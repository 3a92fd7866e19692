// A safetensors file is the size of its header, that header in JSON, and the tensors end to end.
#include <array>
#include <set>

#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "serve/export/variables.h"
#include "serve/export/writers.h"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kFile = "model.safetensors";

struct Entry {
  std::string name;
  Type type;
  Shape shape;
  size_t bytes;
  ByteSource write;
};

Entry ValuesOf(const ExportedVariable& variable) {
  return {variable.name, variable.type, variable.shape, variable.bytes(),
          [&variable](const ByteSink& sink) {
            return variable.read([&](Id /*key*/, std::string_view values) { return sink(values); });
          }};
}

Entry KeysOf(const ExportedVariable& variable) {
  const int64_t rows = variable.shape[0];
  const int halves = variable.key_halves;
  return {variable.table + "/keys", Type::kInt64, halves == 1 ? Shape{rows} : Shape{rows, halves},
          rows * halves * sizeof(int64_t), [&variable, halves](const ByteSink& sink) {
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
    header[entry.name] = {
        {"dtype", absl::StrFormat("%c%d", IsFloat(entry.type) ? 'F' : 'I', 8 * SizeOf(entry.type))},
        {"shape", entry.shape},
        {"data_offsets", {offset, offset + entry.bytes}}};
    offset += entry.bytes;
  }
  std::string text = Dump(header);
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t size = text.size();
  return std::string(BytesAt(&size)) + text;
}

}  // namespace

absl::Status WriteSafetensors(const SavedModel& model, NewFolder& folder, Json& description) {
  const std::vector<ExportedVariable> variables = VariablesToExport(model);
  std::vector<Entry> entries;
  std::set<std::string> taken = {"__metadata__"};
  const auto add = [&](Entry entry) {
    while (!taken.insert(entry.name).second) entry.name += '_';
    return entries.emplace_back(std::move(entry)).name;
  };
  Json& described = description["variables"] = Json::array();
  for (const ExportedVariable& variable : variables) {
    Json& facts = described.emplace_back(variable.Describe());
    facts["file"] = kFile;
    facts["tensor"] = add(ValuesOf(variable));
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
    return SizeOf(a.type) != SizeOf(b.type) ? SizeOf(a.type) > SizeOf(b.type) : a.name < b.name;
  });
  return folder.Stream(kFile, [&](const ByteSink& sink) {
    SHOAL_RETURN_IF_ERROR(sink(HeaderOf(entries)));
    for (const Entry& entry : entries) SHOAL_RETURN_IF_ERROR(entry.write(sink));
    return absl::OkStatus();
  });
}

}  // namespace shoal

// A table's numbers and keys, for python/shoal/onnx.py.
#include "lib/base/proto_json.h"
#include "lib/data/sources/batch_stream.h"
#include "python/native/arrays.h"
#include "python/native/bindings.h"
#include "python/native/one_file.h"

namespace shoal::python {
namespace {

// Each goes record by record.
struct DecodedTable {
  void Add(const RawRecord& record) {
    const KeyLists& ids = record.ids;
    numbers.insert(numbers.end(), record.numbers.begin(), record.numbers.end());
    keys.insert(keys.end(), ids.keys.begin(), ids.keys.end());
    weights.insert(weights.end(), ids.weights.begin(), ids.weights.end());
    weights.resize(keys.size(), 1);
    if (ids.ends.empty()) lengths.resize(lengths.size() + ids.keys.size(), 1);
    for (uint32_t begin = 0; const uint32_t end : ids.ends)
      lengths.push_back(end - std::exchange(begin, end));
  }

  std::vector<double> numbers;
  std::vector<int64_t> lengths;  // Of each feature's list.
  std::vector<Key> keys;
  std::vector<float> weights;
};

absl::Status DecodeInto(const std::string& data_json, std::span<const uint8_t> parquet,
                        DecodedTable& table) {
  const WithoutGil released;
  pb::DataSpec data;
  SHOAL_RETURN_IF_ERROR(FromJsonText(data_json, data));
  const Features features(data);
  SHOAL_ASSIGN_OR_RETURN(const auto file, OneFile(parquet).Open(""));
  SHOAL_ASSIGN_OR_RETURN(BatchStream stream,
                         BatchStream::Open(*file, {"the table", features, Labels::kIgnored}));
  for (int64_t bad = 0;;) {
    SHOAL_ASSIGN_OR_RETURN(const bool more, stream.Next());
    if (!more) return absl::OkStatus();
    SHOAL_RETURN_IF_ERROR(stream.CountBad(bad));
    for (size_t i = 0; i < stream.batch().size(); ++i) table.Add(stream.batch()[i]);
  }
}

py::tuple DecodeTable(const std::string& data_json, const Array<uint8_t>& parquet) {
  DecodedTable table;
  Raise(DecodeInto(data_json, SpanOf(parquet), table));
  return py::make_tuple(
      Copied<double>(std::span(table.numbers)), Copied<int64_t>(std::span(table.lengths)),
      Copied<int64_t>(std::span(table.keys)), Copied<float>(std::span(table.weights)));
}

}  // namespace

void BindTables(py::module_& module) { module.def("decode_table", DecodeTable); }

}  // namespace shoal::python

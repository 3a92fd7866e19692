#include "serve/export/onnx_table.h"

#include <bit>
#include <limits>
#include <numeric>

#include "lib/base/status.h"

namespace shoal {

int64_t OnnxTable::RowOf(Key key) const {
  const auto wanted = static_cast<int64_t>(key);
  const auto found =
      std::ranges::lower_bound(rows_, wanted, {}, [](const auto& row) { return row.first; });
  return found != rows_.end() && found->first == wanted ? found - rows_.begin() : zero_row();
}

// ONNX has no search, and LabelEncoder would keep the keys within the 2 GB of a message. Keys are
// hashes, so a directory by their high bits leaves a few steps of bisection at any size.
OnnxTable::Value OnnxTable::RowsOf(const Value& keys) {
  constexpr size_t kKeysInEntry = 8;
  const auto half = static_cast<int64_t>(std::bit_ceil(rows_.size() / kKeysInEntry / 2 + 2));
  const int64_t span = std::numeric_limits<int64_t>::max() / half + 1;
  directory_.assign(2 * half + 1, 0);
  for (const auto& [key, values] : rows_) ++directory_[key / span + half];
  const auto fullest = static_cast<uint64_t>(std::ranges::max(directory_));
  std::exclusive_scan(directory_.begin(), directory_.end(), directory_.begin(), int64_t{-1});

  // No step can go past these.
  const auto stops = static_cast<int64_t>(std::bit_ceil(fullest + 1));
  const Value sorted = graph_.Weights(
      name_ + "/keys", Type::kInt64, {zero_row() + stops}, [this, stops](const ByteSink& sink) {
        for (const auto& [key, values] : rows_) SHOAL_RETURN_IF_ERROR(sink(BytesAt(&key)));
        const std::vector<int64_t> highest(stops, std::numeric_limits<int64_t>::max());
        return sink(BytesAt(highest.data(), highest.size()));
      });
  const Value directory = graph_.Weights(
      name_ + "/directory", Type::kInt64, {std::ssize(directory_)},
      [this](const ByteSink& sink) { return sink(BytesAt(directory_.data(), directory_.size())); });

  const Value entry =
      graph_.Node("Add", {graph_.Node("Div", {keys, graph_.Scalar(span)}), graph_.Scalar(half)});
  Value below = graph_.Node("Gather", {directory, entry});  // The last row known to be lower.
  for (int64_t stride = stops / 2; stride > 0; stride /= 2) {
    const Value probe = graph_.Node("Add", {below, graph_.Scalar(stride)});
    const Value is_lower = graph_.Node("Less", {graph_.Node("Gather", {sorted, probe}), keys});
    below = graph_.Node("Where", {is_lower, probe, below});
  }
  const Value row = graph_.Node("Add", {below, graph_.Scalar(int64_t{1})});
  const Value is_there = graph_.Node("Equal", {graph_.Node("Gather", {sorted, row}), keys});
  return graph_.Node("Where", {is_there, row, graph_.Scalar(zero_row())});
}

OnnxTable::Value OnnxTable::Weights(const std::string& name, const VariablePlace& place) {
  const size_t width = SizeOf(*place.variable);
  return graph_.Weights(name, Type::kFloat32, {zero_row() + 1, static_cast<int64_t>(width)},
                        [this, place, width](const ByteSink& sink) {
                          for (const auto& [key, values] : rows_)
                            SHOAL_RETURN_IF_ERROR(sink(BytesAt(values + place.offset, width)));
                          return sink(std::string(width * sizeof(float), '\0'));
                        });
}

OnnxTable::Value OnnxTable::Numbers(const std::string& name,
                                    const std::map<int64_t, int64_t>& by_row) {
  return graph_.Weights(name, Type::kInt64, {zero_row() + 1}, [this, by_row](const ByteSink& sink) {
    std::vector<int64_t> numbers(rows_.size() + 1, -1);
    for (const auto& [row, number] : by_row) numbers[row] = number;
    return sink(BytesAt(numbers.data(), numbers.size()));
  });
}

}  // namespace shoal

// The hot loops of shoal.torch's embeddings.
#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <optional>

#include <nanobind/ndarray.h>
#include <numeric>
#include "absl/container/flat_hash_map.h"
#include "python/native/arrays.h"
#include "python/native/bindings.h"

namespace shoal::python {
namespace {

constexpr int64_t kPad = 0;
constexpr uint32_t kNoRow = std::numeric_limits<uint32_t>::max();

// Never converted, since a copy would take what is written to it.
using Floats = py::ndarray<float, py::c_contig>;

std::vector<int64_t> ShapeOf(const Floats& array) {
  return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
}

void Require(bool holds) {
  if (!holds) throw py::value_error("the arrays do not fit each other");
}

// Calls visit(offset in `table`, offset in `looked_up`, count) for the values of each position but
// PAD's. They come in runs of a size that is known when compiling, and so are vectorized.
template <typename Visit>
void ForEachRun(const float* table, const std::vector<int64_t>& table_shape, size_t column,
                const Array<uint32_t>& positions, const std::vector<int64_t>& looked_up_shape,
                Visit visit) {
  constexpr std::integral_constant<size_t, 8> kRun;
  constexpr size_t kAhead = 16;
  Require(table_shape.size() == 2 && !looked_up_shape.empty());
  const size_t rows = table_shape[0];
  const size_t width = table_shape[1];
  const size_t dim = looked_up_shape.back();
  Require(column + dim <= width &&
          positions.size() * dim == std::accumulate(looked_up_shape.begin(), looked_up_shape.end(),
                                                    size_t{1}, std::multiplies()));
  const std::span<const uint32_t> all = SpanOf(positions);
  for (size_t use = 0; use < all.size(); ++use) {
    if (use + kAhead < all.size() && all[use + kAhead] < rows) {
      const float* const soon = table + all[use + kAhead] * width + column;
      __builtin_prefetch(soon);
      __builtin_prefetch(soon + dim - 1);
    }
    const size_t row = all[use];
    const size_t at = use * dim;
    if (row == kNoRow) continue;
    Require(row < rows);
    size_t i = 0;
    for (; i + kRun <= dim; i += kRun) visit(row * width + column + i, at + i, kRun);
    for (; i < dim; ++i)
      visit(row * width + column + i, at + i, std::integral_constant<size_t, 1>());
  }
}

std::optional<Array<uint32_t>> Find(const Array<int64_t>& uses, const Array<int64_t>& rows_used,
                                    const Array<int64_t>& keys) {
  Require(uses.size() == rows_used.size());
  if (std::ranges::equal(SpanOf(uses), SpanOf(keys))) return Copied<uint32_t>(SpanOf(rows_used));
  absl::flat_hash_map<int64_t, uint32_t> row_of(uses.size());
  row_of.emplace(kPad, kNoRow);
  for (const int64_t* row = rows_used.data(); const int64_t key : SpanOf(uses))
    row_of.emplace(key, *row++);
  Array<uint32_t> positions(keys.size());
  for (uint32_t* position = positions.mutable_data(); const int64_t key : SpanOf(keys)) {
    const auto found = row_of.find(key);
    if (found == row_of.end()) return std::nullopt;
    *position++ = found->second;
  }
  return positions;
}

void Gather(const Array<float>& table, size_t column, const Array<uint32_t>& positions,
            Floats& looked_up) {
  const float* const from = table.data();
  float* const to = looked_up.data();
  if (std::ranges::count(SpanOf(positions), kNoRow) > 0) std::fill_n(to, looked_up.size(), 0);
  ForEachRun(from, table.shape(), column, positions, ShapeOf(looked_up),
             [=](size_t in_table, size_t at, auto count) {
               std::memcpy(to + at, from + in_table, count * sizeof(float));
             });
}

void Add(const Array<float>& looked_up, const Array<uint32_t>& positions, Floats& table,
         size_t column) {
  const float* const from = looked_up.data();
  float* const to = table.data();
  ForEachRun(to, ShapeOf(table), column, positions, looked_up.shape(),
             [=](size_t in_table, size_t at, auto count) {
               std::array<float, decltype(count)::value> sums{};
               for (size_t i = 0; i < count; ++i) sums[i] = to[in_table + i] + from[at + i];
               std::memcpy(to + in_table, sums.data(), sizeof(sums));
             });
}

}  // namespace

void BindRows(py::module_& module) {
  py::module_ rows = module.def_submodule("rows");
  rows.attr("PAD") = kPad;
  rows.def("find", Find, py::arg("uses"), py::arg("rows_used"), py::arg("keys"));
  rows.def("gather", Gather, py::arg("table"), py::arg("column"), py::arg("positions"),
           py::arg("looked_up").noconvert());
  rows.def("add", Add, py::arg("looked_up"), py::arg("positions"), py::arg("table").noconvert(),
           py::arg("column"));
}

}  // namespace shoal::python

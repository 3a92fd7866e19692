// The hot loops of shoal.torch's embeddings.
#include <algorithm>
#include <limits>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "lib/model/isa.h"
#include "python/native/bindings.h"
#include "python/native/interop.h"

namespace shoal::python {
namespace {

constexpr int64_t kPad = 0;
constexpr uint32_t kNoRow = std::numeric_limits<uint32_t>::max();

// Never converted, since a copy would take what is written to it.
using Floats = py::array_t<float, py::array::c_style>;

void Require(bool holds) {
  if (!holds) throw py::value_error("the arrays do not fit each other");
}

void RequireFit(const Floats& table, std::span<const uint32_t> positions, const Floats& looked_up) {
  Require(table.ndim() == 2 && looked_up.size() == std::ssize(positions) * table.shape(1));
  const auto rows = static_cast<size_t>(table.shape(0));
  Require(std::ranges::all_of(positions, [&](uint32_t at) { return at < rows || at == kNoRow; }));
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

void Gather(const Floats& table, const Array<uint32_t>& positions, Floats& looked_up) {
  RequireFit(table, SpanOf(positions), looked_up);
  const auto width = static_cast<size_t>(table.shape(1));
  const float* const rows = table.data();
  float* out = looked_up.mutable_data();
  for (const uint32_t at : SpanOf(positions)) {
    if (at == kNoRow) {
      std::fill_n(out, width, 0);
    } else if (width == 1) {
      *out = rows[at];
    } else {
      std::copy_n(rows + at * width, width, out);
    }
    out += width;
  }
}

void Add(const Floats& looked_up, const Array<uint32_t>& positions, Floats& table) {
  // Sums have the same bits in every instruction set.
  static const Kernels& kernels = *ChooseIsa().value_or(AllIsas().front()).kernels;
  const std::span<const uint32_t> all = SpanOf(positions);
  RequireFit(table, all, looked_up);
  const auto width = static_cast<size_t>(table.shape(1));
  float* const sums = table.mutable_data();
  for (size_t begin = 0, end = 0; begin < all.size(); begin = end + 1) {
    end = std::ranges::find(all.subspan(begin), kNoRow) - all.subspan(begin).begin() + begin;
    kernels.add_rows(looked_up.data() + begin * width, end - begin, width, &all[begin], sums);
  }
}

}  // namespace

void BindRows(py::module_& module) {
  py::module_ rows = module.def_submodule("rows");
  rows.attr("PAD") = kPad;
  rows.def("find", Find, py::arg("uses"), py::arg("rows_used"), py::arg("keys"));
  rows.def("gather", Gather, py::arg("table"), py::arg("positions"),
           py::arg("looked_up").noconvert());
  rows.def("add", Add, py::arg("looked_up"), py::arg("positions"), py::arg("table").noconvert());
}

}  // namespace shoal::python

// The key hash, for shoal.keys().
#include "lib/base/hash.h"
#include "lib/data/features/values.h"
#include "lib/data/formats/row_builder.h"
#include "python/native/bindings.h"
#include "python/native/interop.h"

namespace shoal::python {
namespace {

// As a reader of typed values writes it. What is none of these is a float32.
void AddId(py::handle id, RowBuilder& row) {
  if (py::isinstance<py::bytes>(id)) {
    row.AddBytes(id.cast<std::string>());
  } else if (py::isinstance<py::str>(id) || py::isinstance<py::int_>(id)) {
    row.Add(std::string(py::str(id)));
  } else if (py::isinstance<py::float_>(id)) {
    row.Add(id.cast<double>());
  } else {
    row.Add(id.cast<float>());
  }
}

Array<int64_t> HashIds(const py::list& ids, const Array<int64_t>& seeds) {
  Array<int64_t> keys(std::ssize(ids));
  RowBuilder row;
  std::string scratch;
  for (py::ssize_t i = 0; i < keys.size(); ++i) {
    row.Clear();
    row.Begin(0, /*is_list=*/false);
    AddId(ids[i], row);
    const std::string_view id = CanonicalId(row.Finish(1).fields[0], pb::Dialect::POINT, scratch);
    keys.mutable_at(i) = static_cast<int64_t>(HashBytes(id, seeds.at(i)));
  }
  return keys;
}

}  // namespace

void BindKeys(py::module_& module) {
  module.def("table_seed",
             [](const std::string& table) { return static_cast<int64_t>(HashBytes(table)); });
  module.def("hash_ids", HashIds);
}

}  // namespace shoal::python

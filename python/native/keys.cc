// The key hash, for shoal.keys().
#include "lib/base/hash.h"
#include "lib/data/values/value_arena.h"
#include "lib/data/values/value_reader.h"
#include "python/native/arrays.h"
#include "python/native/bindings.h"

namespace shoal::python {
namespace {

// What is none of these is a float32.
Value ValueOf(py::handle id, ValueArena& arena) {
  if (py::isinstance<py::bytes>(id)) return arena.Bytes(Cast<std::string>(id));
  if (py::isinstance<py::str>(id) || py::isinstance<py::int_>(id))
    return arena.Text(Cast<std::string>(py::str(id)));
  return py::isinstance<py::float_>(id) ? Value::Double(Cast<double>(id))
                                        : Value::Float(Cast<float>(id));
}

Array<int64_t> HashIds(const py::list& ids, const Array<int64_t>& seeds, int rules) {
  Array<int64_t> keys(ids.size());
  if (seeds.size() != keys.size()) throw py::value_error("each id needs a seed");
  ValueArena arena;
  ValueReader values(static_cast<ValueRules>(rules));
  for (size_t i = 0; i < keys.size(); ++i, arena.Clear()) {
    const std::string_view id = values.Id(ValueOf(ids[i], arena));
    keys.mutable_data()[i] = static_cast<int64_t>(HashBytes(id, seeds.data()[i]));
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

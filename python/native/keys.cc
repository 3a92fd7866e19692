// The key hash, for shoal.keys().
#include "lib/base/hash.h"
#include "lib/data/values/value_arena.h"
#include "lib/data/values/value_reader.h"
#include "python/native/bindings.h"
#include "python/native/interop.h"

namespace shoal::python {
namespace {

// What is none of these is a float32.
Value ValueOf(py::handle id, ValueArena& arena) {
  if (py::isinstance<py::bytes>(id)) return arena.Bytes(id.cast<std::string>());
  if (py::isinstance<py::str>(id) || py::isinstance<py::int_>(id))
    return arena.Text(std::string(py::str(id)));
  return py::isinstance<py::float_>(id) ? Value::Double(id.cast<double>())
                                        : Value::Float(id.cast<float>());
}

Array<int64_t> HashIds(const py::list& ids, const Array<int64_t>& seeds, int rules) {
  Array<int64_t> keys(std::ssize(ids));
  ValueArena arena;
  ValueReader values(static_cast<ValueRules>(rules));
  for (py::ssize_t i = 0; i < keys.size(); ++i, arena.Clear()) {
    const std::string_view id = values.Id(ValueOf(ids[i], arena));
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

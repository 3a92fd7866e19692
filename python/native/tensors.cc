#include "python/native/tensors.h"

#include "lib/base/status.h"

namespace shoal::python {

Type TypeNamed(const std::string& name) {
  for (int number = 0; number <= static_cast<int>(Type::kFloat64); ++number) {
    if (name == NameOf(static_cast<Type>(number))) return static_cast<Type>(number);
  }
  Raise(Invalid("Shoal holds int8 to int64 and float16 to float64, but not %s", name));
  return {};
}

Tensor TensorFrom(py::handle values) {
  const py::array array = py::module_::import("numpy").attr("asarray")(values, py::none(), "C");
  return {TypeNamed(py::str(array.dtype())),
          {array.shape(), array.shape() + array.ndim()},
          std::string(static_cast<const char*>(array.data()), array.nbytes())};
}

py::array ToArray(const Tensor& tensor) {
  Raise(tensor.Check());
  return {py::dtype(NameOf(tensor.type())), tensor.shape(), tensor.bytes().data()};
}

Ids IdsFrom(py::handle ids) {
  const Array<int64_t> array = py::reinterpret_borrow<py::object>(ids);
  const std::span<const int64_t> numbers = SpanOf(array);
  if (array.ndim() != 2) return {numbers.begin(), numbers.end()};
  Ids wide;
  for (size_t at = 1; at < numbers.size(); at += 2) wide.emplace_back(numbers[at - 1], numbers[at]);
  return wide;
}

Array<int64_t> HalvesOf(const Ids& ids) {
  Array<int64_t> halves(Shape{std::ssize(ids), 2});
  int64_t* half = halves.mutable_data();
  for (const Id id : ids) {
    *half++ = id.high;
    *half++ = id.low;
  }
  return halves;
}

}  // namespace shoal::python

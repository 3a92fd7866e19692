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
  const AnyArray array(values, /*dtype=*/nullptr);
  const py::object dtype = array.object().attr("dtype");
  return {TypeNamed(py::str(py::handle(dtype)).c_str()), array.shape(),
          std::string(array.bytes().data(), array.bytes().size())};
}

AnyArray ToArray(const Tensor& tensor) {
  Raise(tensor.Check());
  AnyArray array(tensor.shape(), NameOf(tensor.type()));
  std::ranges::copy(tensor.bytes(), array.bytes().begin());
  return array;
}

Ids IdsFrom(py::handle ids) {
  const Array<int64_t> array(ids);
  const std::span<const int64_t> numbers = SpanOf(array);
  if (array.shape().size() != 2) return {numbers.begin(), numbers.end()};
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

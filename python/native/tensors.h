// Tensors and ids as NumPy arrays. Both are copied.
#pragma once

#include "python/native/interop.h"
#include "shoal/tensor.h"

namespace shoal::python {

// By NumPy's name for it.
Type TypeNamed(const std::string& name);

Tensor TensorFrom(py::handle values);
py::array ToArray(const Tensor& tensor);

// int64 [count], or [count, 2] with the high half first.
Ids IdsFrom(py::handle ids);
Array<int64_t> HalvesOf(const Ids& ids);

}  // namespace shoal::python

namespace pybind11::detail {

template <>
struct type_caster<shoal::Tensor> {
  PYBIND11_TYPE_CASTER(shoal::Tensor, const_name("numpy.ndarray"));

  bool load(handle source, bool /*convert*/) {
    value = shoal::python::TensorFrom(source);
    return true;
  }
  static handle cast(const shoal::Tensor& tensor, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return shoal::python::ToArray(tensor).release();
  }
};

template <>
struct type_caster<shoal::Ids> {
  PYBIND11_TYPE_CASTER(shoal::Ids, const_name("numpy.ndarray"));

  bool load(handle source, bool /*convert*/) {
    value = shoal::python::IdsFrom(source);
    return true;
  }
  static handle cast(const shoal::Ids& ids, return_value_policy /*policy*/, handle /*parent*/) {
    return shoal::python::HalvesOf(ids).release();
  }
};

}  // namespace pybind11::detail

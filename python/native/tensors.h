// Tensors and ids as NumPy arrays. Both are copied.
#pragma once

#include "python/native/arrays.h"
#include "shoal/tensor.h"

namespace shoal::python {

// By NumPy's name for it.
Type TypeNamed(const std::string& name);

Tensor TensorFrom(py::handle values);
AnyArray ToArray(const Tensor& tensor);

// int64 [count], or [count, 2] with the high half first.
Ids IdsFrom(py::handle ids);
Array<int64_t> HalvesOf(const Ids& ids);

}  // namespace shoal::python

template <>
struct nanobind::detail::type_caster<shoal::Tensor>
    : shoal::python::ArrayCaster<shoal::Tensor, shoal::python::TensorFrom, shoal::python::ToArray> {
};

template <>
struct nanobind::detail::type_caster<shoal::Ids>
    : shoal::python::ArrayCaster<shoal::Ids, shoal::python::IdsFrom, shoal::python::HalvesOf> {};

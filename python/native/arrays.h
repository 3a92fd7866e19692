// NumPy's arrays, through the buffer protocol, which is part of Python's stable ABI.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <array>
#include "python/native/interop.h"

namespace shoal::python {

// An array in C order. Its values may be read without the GIL.
class AnyArray {
 public:
  AnyArray() = default;
  // From whatever NumPy can convert. Without a `dtype` the values keep theirs.
  AnyArray(py::handle values, const char* dtype);
  // Its values are yet to be written.
  AnyArray(const std::vector<int64_t>& shape, const char* dtype);

  const py::object& object() const { return object_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  std::span<char> bytes() const { return bytes_; }

 private:
  void Adopt(py::object array);

  py::object object_;
  std::vector<int64_t> shape_;
  std::span<char> bytes_;
};

template <typename T>
class Array : public AnyArray {
 public:
  Array() = default;
  explicit Array(py::handle values) : AnyArray(values, kType) {}
  explicit Array(const std::vector<int64_t>& shape) : AnyArray(shape, kType) {}
  explicit Array(size_t size) : Array(std::vector{static_cast<int64_t>(size)}) {}

  size_t size() const { return bytes().size() / sizeof(T); }
  const T* data() const { return reinterpret_cast<const T*>(bytes().data()); }
  T* mutable_data() { return reinterpret_cast<T*>(bytes().data()); }

 private:
  static constexpr std::array<char, 3> kCode = {std::is_floating_point_v<T> ? 'f'
                                                : std::is_signed_v<T>       ? 'i'
                                                                            : 'u',
                                                '0' + sizeof(T)};
  static constexpr const char* kType = kCode.data();
};

template <typename T>
std::span<const T> SpanOf(const Array<T>& array) {
  return {array.data(), array.size()};
}

template <typename To, typename From>
Array<To> Copied(std::span<From> values) {
  Array<To> array(values.size());
  std::ranges::copy(values, array.mutable_data());
  return array;
}

// The caster of a type that is an array to Python. nanobind lets no caster throw, so what cannot be
// converted gets its TypeError, and the package checks what users give beforehand.
template <typename T, auto kFromPython, auto kToArray>
struct ArrayCaster {
  using Value = T;
  static constexpr auto Name = py::detail::const_name("numpy.ndarray");
  template <typename Wanted>
  using Cast = py::detail::movable_cast_t<Wanted>;
  template <typename Wanted>
  static constexpr bool can_cast() {
    return true;
  }
  explicit operator T&() { return value; }
  explicit operator T&&() { return std::move(value); }

  bool from_python(py::handle source, uint32_t /*flags*/,
                   py::detail::cleanup_list* /*cleanup*/) noexcept {
    try {
      value = kFromPython(source);
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }
  static py::handle from_cpp(const T& source, py::rv_policy /*policy*/,
                             py::detail::cleanup_list* /*cleanup*/) noexcept {
    try {
      return kToArray(source).object().inc_ref();
    } catch (py::python_error& error) {
      error.restore();
      return {};
    }
  }

  T value;
};

template <typename T>
Array<T> ArrayFrom(py::handle values) {
  return Array<T>(values);
}
inline const AnyArray& AsItIs(const AnyArray& array) { return array; }

}  // namespace shoal::python

template <typename T>
struct nanobind::detail::type_caster<shoal::python::Array<T>>
    : shoal::python::ArrayCaster<shoal::python::Array<T>, shoal::python::ArrayFrom<T>,
                                 shoal::python::AsItIs> {};

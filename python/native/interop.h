// What every binding needs: the GIL, errors in both directions, and arrays.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <functional>
#include <memory>
#include <span>
#include <type_traits>

#include "shoal/status.h"

namespace shoal::python {

namespace py = pybind11;

// Holds the GIL, on any thread. A thread of C++ keeps its Python state, and so its thread-local
// settings, until it ends; whoever joins it must have let go of the GIL.
class Gil {
 public:
  Gil();
  ~Gil() { PyGILState_Release(state_); }
  Gil(const Gil&) = delete;

 private:
  PyGILState_STATE state_{};
};

// Lets other Python threads run.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;

 private:
  PyThreadState* const state_;
};

// A Python object that may be copied and destroyed without the GIL.
class Held {
 public:
  explicit Held(py::object object);

  py::handle operator*() const { return object_.get(); }

 private:
  std::shared_ptr<PyObject> object_;
};

// Throws unless it is OK: the exception that Guarded() made it from, or else a shoal.Error.
void Raise(const absl::Status& status);

// Runs Python's signal handlers, and throws what they raise.
inline void RaiseIfInterrupted() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// Runs `call` with the GIL. An exception becomes a status whose message is the traceback; a
// shoal.Error gives only its code and message.
absl::Status Guarded(const std::function<void()>& call);

template <typename Call>
absl::StatusOr<std::invoke_result_t<Call>> GuardedValue(Call call) {
  absl::StatusOr<std::invoke_result_t<Call>> value;
  SHOAL_RETURN_IF_ERROR(Guarded([&] { value = call(); }));
  return value;
}

// As an argument it takes whatever NumPy can convert.
template <typename T>
using Array = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <typename T>
std::span<const T> SpanOf(const Array<T>& array) {
  return {array.data(), static_cast<size_t>(array.size())};
}

template <typename To, typename From>
Array<To> Copied(std::span<From> values) {
  Array<To> array(std::ssize(values));
  std::ranges::copy(values, array.mutable_data());
  return array;
}

}  // namespace shoal::python

// A binding may return a Status or a StatusOr, and Python gets the value or an exception.
namespace pybind11::detail {

template <>
struct type_caster<absl::Status> {
  static constexpr auto name = const_name("None");

  static handle cast(const absl::Status& status, return_value_policy /*policy*/,
                     handle /*parent*/) {
    shoal::python::Raise(status);
    return none().release();
  }
};

template <typename T>
struct type_caster<absl::StatusOr<T>> {
  static constexpr auto name = make_caster<T>::name;

  static handle cast(absl::StatusOr<T>&& value, return_value_policy /*policy*/, handle parent) {
    shoal::python::Raise(value.status());
    return make_caster<T>::cast(*std::move(value), return_value_policy::move, parent);
  }
};

}  // namespace pybind11::detail

// What every binding needs: the GIL, errors in both directions, and casts.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <memory>
#include <string>
#include <type_traits>

#include "shoal/status.h"

namespace shoal::python {

namespace py = nanobind;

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
  if (PyErr_CheckSignals() != 0) throw py::python_error();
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

inline py::bytes BytesOf(std::string_view bytes) { return py::bytes(bytes.data(), bytes.size()); }

// Unlike py::cast, it takes any truth value for a bool, and its TypeError names the value.
template <typename T>
T Cast(py::handle value) {
  if constexpr (std::is_same_v<T, bool>) return static_cast<bool>(py::bool_(value));
  T converted{};
  if (py::try_cast(value, converted)) return converted;
  throw py::type_error(
      (std::string(py::repr(value).c_str()) + " has the wrong type, or is out of range").c_str());
}

}  // namespace shoal::python

namespace nanobind::detail {

// Paths come as bytes, since they need not be UTF-8.
template <>
struct type_caster<std::string> {
  NB_TYPE_CASTER(std::string, const_name("str"))

  bool from_python(handle source, uint32_t flags, cleanup_list* cleanup) noexcept {
    make_caster<std::string_view> text;
    if (isinstance<bytes>(source)) {
      text.value = {borrow<bytes>(source).c_str(), borrow<bytes>(source).size()};
    } else if (isinstance<bytearray>(source)) {
      text.value = {borrow<bytearray>(source).c_str(), borrow<bytearray>(source).size()};
    } else if (!text.from_python(source, flags, cleanup)) {
      return false;
    }
    value = text.value;
    return true;
  }
  static handle from_cpp(std::string_view text, rv_policy policy, cleanup_list* cleanup) noexcept {
    return make_caster<std::string_view>::from_cpp(text, policy, cleanup);
  }
};

// A binding may return a Status or a StatusOr, and Python gets the value or an exception.
template <>
struct type_caster<absl::Status> {
  static constexpr auto Name = const_name("None");

  static handle from_cpp(const absl::Status& status, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) {
    shoal::python::Raise(status);
    return none().release();
  }
};

template <typename T>
struct type_caster<absl::StatusOr<T>> {
  static constexpr auto Name = make_caster<T>::Name;

  static handle from_cpp(absl::StatusOr<T>&& value, rv_policy /*policy*/, cleanup_list* cleanup) {
    shoal::python::Raise(value.status());
    return make_caster<T>::from_cpp(*std::move(value), rv_policy::move, cleanup);
  }
};

}  // namespace nanobind::detail

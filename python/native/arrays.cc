#include "python/native/arrays.h"

namespace shoal::python {
namespace {

py::object NumPy(const char* function) { return py::module_::import_("numpy").attr(function); }

py::object TypeOrNone(const char* dtype) {
  return dtype == nullptr ? py::object(py::none()) : py::str(dtype);
}

}  // namespace

AnyArray::AnyArray(py::handle values, const char* dtype) {
  Adopt(NumPy("asarray")(values, TypeOrNone(dtype), "C"));
}

AnyArray::AnyArray(const std::vector<int64_t>& shape, const char* dtype) {
  Adopt(NumPy("empty")(shape, dtype));
}

// NumPy moves no array's memory while something else refers to the array.
void AnyArray::Adopt(py::object array) {
  object_ = std::move(array);
  Py_buffer buffer;
  if (PyObject_GetBuffer(object_.ptr(), &buffer, PyBUF_ND) != 0) throw py::python_error();
  shape_.assign(buffer.shape, buffer.shape + buffer.ndim);
  bytes_ = {static_cast<char*>(buffer.buf), static_cast<size_t>(buffer.len)};
  PyBuffer_Release(&buffer);
}

}  // namespace shoal::python

#include "python/native/bindings.h"

namespace shoal::python {

void BindRows(pybind11::module_& /*module*/) {}

}  // namespace shoal::python

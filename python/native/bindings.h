// Each of these adds one source file's functions and classes to the module.
#pragma once

#include <pybind11/pybind11.h>

namespace shoal::python {

void BindClient(pybind11::module_& module);
void BindJobs(pybind11::module_& module);
void BindKeys(pybind11::module_& module);
void BindObjective(pybind11::module_& module);
void BindRows(pybind11::module_& module);
void BindSavedModel(pybind11::module_& module);
void BindTables(pybind11::module_& module);
void BindTraining(pybind11::module_& module);

}  // namespace shoal::python

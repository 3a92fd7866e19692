// Each of these adds one source file's functions and classes to the module.
#pragma once

#include <nanobind/nanobind.h>

namespace shoal::python {

void BindClient(nanobind::module_& module);
void BindJobs(nanobind::module_& module);
void BindKeys(nanobind::module_& module);
void BindObjective(nanobind::module_& module);
void BindRows(nanobind::module_& module);
void BindSavedModel(nanobind::module_& module);
void BindTables(nanobind::module_& module);
void BindTraining(nanobind::module_& module);

}  // namespace shoal::python

// shoal._native. It is private: the package wraps it, and checks what users give.
#include "cli/command_line.h"
#include "lib/io/s3.h"
#include "python/native/bindings.h"
#include "python/native/model.h"
#include "python/native/signals.h"

namespace shoal::python {
namespace {

int RunCommand(const std::vector<py::object>& words, const py::object& make_model) {
  const py::object encode = py::module_::import_("os").attr("fsencode");
  std::vector<std::string> arguments;
  arguments.reserve(words.size());
  for (const py::object& word : words) arguments.push_back(Cast<std::string>(encode(word)));
  const ModelFactory torch_models = FactoryOf(make_model);
  const SignalsAsInAProgram signals;
  const WithoutGil released;
  return cli::Main(arguments, torch_models);
}

}  // namespace

NB_MODULE(_native, module) {
  py::set_leak_warnings(false);  // Threads may hold objects until the process ends.
  module.def("main", RunCommand, py::arg("arguments"), py::arg("make_model"));
  module.attr("VERSION") = SHOAL_VERSION;
  py::module_::import_("atexit").attr("register")(py::cpp_function(CloseS3));
  BindClient(module);
  BindJobs(module);
  BindKeys(module);
  BindTables(module);
  BindObjective(module);
  BindRows(module);
  BindSavedModel(module);
  BindTraining(module);
}

}  // namespace shoal::python

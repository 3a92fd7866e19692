// What python/shoal/_job.py must know as `shoal run` does.
#include "cli/manifest.h"
#include "lib/spec/spec.h"
#include "operator/local/run_folder.h"
#include "python/native/bindings.h"
#include "python/native/interop.h"

namespace shoal::python {
namespace {

absl::StatusOr<std::string> OutputOf(const std::string& manifest, bool is_path,
                                     const std::vector<std::string>& overrides) {
  SHOAL_ASSIGN_OR_RETURN(const pb::Job job, is_path ? cli::LoadManifest(manifest, overrides)
                                                    : ParseJob(manifest, overrides));
  return job.spec().output();
}

std::optional<std::string> UrlOfRunning(const std::string& folder) {
  const std::optional<Endpoint> endpoint = RunFolder::FindRunning(folder);
  return endpoint ? std::optional(endpoint->url) : std::nullopt;
}

}  // namespace

void BindJobs(py::module_& module) {
  module.def("output_of", OutputOf);
  module.def("run_folder",
             [](const std::string& output) { return py::bytes(RunFolder::For(output)); });
  module.def("url_of_running", UrlOfRunning);
}

}  // namespace shoal::python

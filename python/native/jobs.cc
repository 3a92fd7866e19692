// What python/shoal/_job.py and _fit must know as `shoal run` does.
#include <nlohmann/json.hpp>

#include "cli/manifest.h"
#include "lib/base/proto_json.h"
#include "lib/spec/spec.h"
#include "lib/spec/yaml.h"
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

absl::StatusOr<std::string> YamlAsJson(const std::string& yaml) {
  SHOAL_ASSIGN_OR_RETURN(const nlohmann::ordered_json document, ParseYaml(yaml));
  return Dump(document);
}

// Each field by itself, and not whether they go together.
absl::Status CheckFields(const std::string& manifest_json) {
  pb::Job job;
  return FromJsonText(manifest_json, job);
}

std::optional<std::string> UrlOfRunning(const std::string& folder) {
  const std::optional<Endpoint> endpoint = RunFolder::FindRunning(folder);
  return endpoint ? std::optional(endpoint->url) : std::nullopt;
}

}  // namespace

void BindJobs(py::module_& module) {
  module.def("output_of", OutputOf);
  module.def("yaml_as_json", YamlAsJson);
  module.def("check_fields", CheckFields);
  module.def("run_folder",
             [](const std::string& output) { return BytesOf(RunFolder::For(output)); });
  module.def("url_of_running", UrlOfRunning);
}

}  // namespace shoal::python

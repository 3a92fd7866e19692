#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "absl/status/statusor.h"

namespace shoal {

// Reads one YAML (or JSON) document as Kubernetes would: by YAML 1.1, in which a bare `yes` is a
// boolean and `010` is 8. A key that appears twice is an error.
absl::StatusOr<nlohmann::ordered_json> ParseYaml(const std::string& saved);

}  // namespace shoal

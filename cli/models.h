// Where a command gets the model that a spec names.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "proto/spec.pb.h"
#include "shoal/model.h"

namespace shoal::cli {

// For Main(), before the command begins.
void RememberCommand(std::vector<std::string> arguments, ModelFactory torch_models);

// Outside Python this does not return if it succeeds: the process becomes a Python that begins the
// same command again. So call it before printing anything.
absl::StatusOr<ModelFactory> TorchModels();

// The built-in models, or TorchModels(). An error for a custom one.
absl::StatusOr<ModelFactory> ModelsOf(const pb::JobSpec& spec);

}  // namespace shoal::cli

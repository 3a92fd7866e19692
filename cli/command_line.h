#pragma once

#include <string>
#include <vector>

#include "shoal/model.h"

namespace shoal::cli {

// Carries out `shoal ARGUMENTS...`, and returns its exit status. Python gives `torch_models`; the
// binary has none, and hands a command that needs them over to Python.
int Main(const std::vector<std::string>& arguments, ModelFactory torch_models = {});

}  // namespace shoal::cli

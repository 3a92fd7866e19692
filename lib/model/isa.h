#pragma once

#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "lib/model/kernels/kernels.h"

namespace shoal {

// Set it to an instruction set's name to force that one.
inline constexpr const char* kIsaVariable = "SHOAL_ISA";

struct Isa {
  const char* name;
  const Kernels* kernels;
  bool usable;  // On this CPU.
};

// Slowest first.
std::span<const Isa> AllIsas();

// The set that the job demands, else the one forced, else the fastest usable.
absl::StatusOr<Isa> ChooseIsa(const std::string& demanded = "");

}  // namespace shoal

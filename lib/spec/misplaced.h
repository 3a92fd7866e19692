#pragma once

#include <initializer_list>
#include <string>

#include "lib/base/status.h"

namespace shoal {

// A field that is set where it would have no effect.
struct Misplaced {
  bool is;
  std::string field;  // Its path, after "spec.".
  const char* why;
};

inline absl::Status Refuse(std::initializer_list<Misplaced> all) {
  for (const Misplaced& misplaced : all) {
    if (misplaced.is) return Invalid("spec.%s: %s; remove it", misplaced.field, misplaced.why);
  }
  return absl::OkStatus();
}

}  // namespace shoal

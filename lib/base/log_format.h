#pragma once

#include <cstdlib>
#include <string_view>

#include "lib/base/log.h"

namespace shoal {

// If so, nothing may go to standard error but through Log().
inline bool LogsAreJson() {
  const char* format = std::getenv(kLogFormatVariable);
  return format != nullptr && std::string_view(format) == "json";
}

}  // namespace shoal

#pragma once

#include <gmock/gmock.h>

#include "absl/status/statusor.h"

namespace shoal {

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }

template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER(IsOk, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).ok();
}

MATCHER_P(FailsWith, phrase, "") {
  *result_listener << StatusOf(arg);
  return !StatusOf(arg).ok() && StatusOf(arg).ToString().find(phrase) != std::string::npos;
}

}  // namespace shoal

#pragma once

#include "absl/status/status.h"
#include "proto/spec.pb.h"

namespace shoal {

// What a manifest's schema cannot say: defaults that depend on other fields, column ranges, and
// rules between fields.
absl::Status CompleteAndCheck(pb::Job& job);

}  // namespace shoal

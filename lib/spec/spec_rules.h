#pragma once

#include "absl/status/status.h"
#include "proto/spec.pb.h"

namespace shoal {

// What a manifest's schema cannot say: defaults that depend on other fields, column ranges, and
// rules between fields.
absl::Status CompleteAndCheck(pb::Job& job);

// Turns C1..C3 into C1, C2, C3, and f08..f10 into f08, f09, f10. An error begins with `path`.
absl::Status ExpandRanges(const std::string& path,
                          google::protobuf::RepeatedPtrField<std::string>& names);

// Checks any separator of cells, and takes \t for a tab.
absl::Status CompleteSeparator(const std::string& path, pb::DataSpec& data);

// Whether it is a path, or the URL of an object store. An error begins with `path`.
absl::Status CheckLocation(const std::string& path, const std::string& location);

}  // namespace shoal

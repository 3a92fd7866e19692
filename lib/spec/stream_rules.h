#pragma once

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "proto/spec.pb.h"

namespace shoal {

// Checks spec.data.stream and spec.publish, and that nothing goes with them that needs epochs.
absl::Status CheckStream(const pb::JobSpec& spec);

// A time such as 2024-03-01T12:00:00Z, or a date for its first moment in UTC.
std::optional<absl::Time> ParseTimeOrDate(const std::string& text);

inline absl::Duration PublishIntervalOf(const pb::JobSpec& spec) {
  return absl::Seconds(spec.publish().has_every_seconds() ? spec.publish().every_seconds() : 1);
}

inline bool EndsWhenCaughtUp(const pb::JobSpec& spec) {
  return spec.data().stream().until() == pb::StreamSpec::caughtUp;
}

// Of the messages of a Kafka topic.
pb::DataSpec::Format MessageFormatOf(const pb::DataSpec& data);

}  // namespace shoal

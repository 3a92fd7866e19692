// How Shoal reports errors. It throws nothing.
//
//   INVALID_ARGUMENT, NOT_FOUND, FAILED_PRECONDITION   The call was wrong, and changed nothing.
//   ABORTED       The job has a new master, or has gone back to a checkpoint. Call
//                 Client::Reconnect(), and go on from what the variables now hold.
//   UNAVAILABLE   The job was out of reach for too long. Reconnect, and try again.
//   CANCELLED     The job has ended, or has no more use for this process.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

#define SHOAL_RETURN_IF_ERROR(expression)                                \
  do {                                                                   \
    if (absl::Status failed = (expression); !failed.ok()) return failed; \
  } while (false)

#define SHOAL_JOIN_TOKENS(a, b) a##b
#define SHOAL_JOIN(a, b) SHOAL_JOIN_TOKENS(a, b)
#define SHOAL_ASSIGN_OR_RETURN(target, expression)                                        \
  auto SHOAL_JOIN(result_, __LINE__) = (expression);                                      \
  if (!SHOAL_JOIN(result_, __LINE__).ok()) return SHOAL_JOIN(result_, __LINE__).status(); \
  target = *std::move(SHOAL_JOIN(result_, __LINE__))

namespace shoal {

inline bool IsRestored(const absl::Status& status) { return absl::IsAborted(status); }

// Whether Client::Reconnect() may mend it.
inline bool NeedsReconnect(const absl::Status& status) {
  return IsRestored(status) || absl::IsUnavailable(status);
}

}  // namespace shoal

#pragma once

#include "proto/control.pb.h"

namespace shoal {

// Whether a ps's copy of a partition has all of it, and so could be served.
inline bool IsWhole(pb::PsReport::Partition::State state) {
  using Copy = pb::PsReport::Partition;
  return state == Copy::SERVING || state == Copy::FROZEN || state == Copy::FOLLOWING;
}

}  // namespace shoal

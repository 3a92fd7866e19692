#pragma once

#include "proto/checkpoint.pb.h"

namespace shoal {

// Makes `next` the next offset to take from a partition, which the position must have.
inline void MoveOffset(const pb::OffsetRange& partition, int64_t next,
                       pb::SourcePosition& position) {
  for (pb::OffsetRange& one : *position.mutable_offsets()) {
    if (one.partition() == partition.partition() && one.topic() == partition.topic())
      one.set_end(next);
  }
}

}  // namespace shoal

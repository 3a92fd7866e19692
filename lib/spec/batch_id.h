#pragma once

#include <cstdint>

#include "proto/model.pb.h"

namespace shoal {

// A job trains on splits: ranges of records that are numbered from 0 and never change. A batch is
// known by its split and its place in it.
struct BatchId {
  int64_t split = 0;
  int index = 0;

  static BatchId From(const pb::BatchId& id) { return {id.split(), id.index()}; }
  pb::BatchId ToProto() const {
    pb::BatchId id;
    id.set_split(split);
    id.set_index(index);
    return id;
  }
  bool operator==(const BatchId&) const = default;
};

}  // namespace shoal

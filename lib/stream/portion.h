#pragma once

#include "lib/spec/epoch_shape.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// Which records each split and step of a stream has. All of it follows from the committed portions.

// Cuts the records of an ingested copy, from `first_record` on, and appends them to the stream.
pb::Portion& AppendPortion(const pb::JobSpec& spec, const pb::Ingested& ingested,
                           int64_t first_record, pb::StreamState& stream);

// The split and the version that follow it.
int64_t EndSplitOf(const pb::Portion& portion);
int64_t EndVersionOf(const pb::Portion& portion);

// `split` must be one of the portion's.
pb::TaskData DataOf(const pb::JobSpec& spec, const pb::Portion& portion, int64_t split);

// For a batch of the portion that is so cut.
pb::BatchPlace PlaceOf(const pb::PortionShape& cut, const BatchId& batch, int64_t version);

}  // namespace shoal

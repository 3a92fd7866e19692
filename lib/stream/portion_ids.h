#pragma once

#include <optional>

#include "lib/checkpoint/kept_ids.h"
#include "lib/data/decoding/cells.h"
#include "lib/data/features/transformer.h"

namespace shoal {

// Writes the file of a portion's ids. A candidate has the features of its last record there, so
// that servers learn of a new price.
class PortionIds {
 public:
  PortionIds(Output output, Serial serial, const Features& features,
             const pb::Statistics& statistics);

  IdObserver observer() { return std::bind_front(&IdWriter::AddId, &writer_); }
  // The records before `first` are in an earlier portion.
  void Add(const RawBatch& batch, size_t first);

  // As in IdWriter.
  absl::StatusOr<pb::StoredFile> Finish();

 private:
  const std::string table_;  // Of the candidates' ids.
  IdWriter writer_;
  std::optional<std::pair<Transformer, ModelSettings>> retrieval_;
  std::vector<Catalog> by_batch_;
};

}  // namespace shoal

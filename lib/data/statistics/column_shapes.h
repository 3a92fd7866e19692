#pragma once

#include <span>
#include <string>
#include <vector>

#include "lib/data/decoding/raw_batch.h"
#include "lib/data/formats/column_reader.h"

namespace shoal {

// Finds out which columns of ids hold single values. A model takes a list for any of them, and
// would pool it into one meaningless prediction, so a server must know which lists to refuse.
class ColumnShapes {
 public:
  explicit ColumnShapes(const Features& features);

  // `decoded` is what has become of the reader's batch.
  void Add(const ColumnReader& reader, const RawBatch& decoded);
  void WriteTo(pb::FileIndex& index) const;

  static void Merge(std::span<const pb::FileIndex* const> files, pb::Statistics& statistics);

 private:
  struct Shape {
    std::string column;
    bool has_singles = false;
    bool has_lists = false;
  };

  std::vector<Shape> shapes_;
};

}  // namespace shoal

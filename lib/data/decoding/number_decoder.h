#pragma once

#include <optional>
#include <vector>

#include "lib/data/decoding/cells.h"
#include "lib/data/decoding/column_lookup.h"

namespace shoal {

// Reads the features that are numbers: single ones, vectors and ages.
class NumberDecoder {
 public:
  NumberDecoder(const Features& features, ColumnLookup& find);

  void Decode(Cells& cells) const;

 private:
  struct Source {
    const pb::FeatureSpec* spec;
    size_t first;  // Among a record's numbers.
    int column;
    int as_of;
    MissingMarks missing;
  };

  static void ReadNumbers(Cells& cells, const Source& source);
  static double ReadNumber(Cells& cells, CellIndex cell, const Value& value, const Source& source);
  static void ReadVector(Cells& cells, CellIndex cell, const Source& source, std::span<double> out);
  static double ReadAge(Cells& cells, size_t record, const Source& source);

  std::vector<Source> sources_;
};

// Nothing if it is missing, or if it is no time, which refuses the record.
std::optional<UnixMicros> ReadTime(Cells& cells, CellIndex cell, const MissingMarks& missing);

}  // namespace shoal

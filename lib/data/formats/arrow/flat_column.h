#pragma once

#include <arrow/result.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>

#include <memory>
#include <span>
#include <vector>

#include "lib/data/values/value.h"

namespace shoal {

// Reads a Parquet column of plain text or numbers straight from its pages. Most columns are such,
// and an Arrow array of text would cost a copy of each value. Parquet's library may throw.
class FlatColumn {
 public:
  // Null unless the field is of that kind. `file` and the list of row groups to read must outlive
  // it.
  static std::unique_ptr<FlatColumn> For(const parquet::arrow::SchemaField& field,
                                         parquet::ParquetFileReader& file,
                                         const std::vector<int>& groups);

  virtual ~FlatColumn() = default;

  // The next values, as far as they have been read. They are valid until more are.
  std::span<const Value> ready() const { return ready_; }
  void Skip(size_t count) { ready_ = ready_.subspan(count); }

  // Makes at least one ready. Call it only when none is.
  virtual arrow::Status ReadMore() = 0;

 protected:
  std::span<const Value> ready_;
};

}  // namespace shoal

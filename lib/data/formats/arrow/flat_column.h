#pragma once

#include <arrow/result.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>

#include <memory>
#include <span>
#include <vector>

#include "lib/data/values/value.h"

namespace shoal {

// What the columns of one file are read from.
struct ParquetSource {
  arrow::io::RandomAccessFile& file;
  parquet::ReaderProperties properties;
  std::shared_ptr<parquet::FileMetaData> metadata;
  std::vector<int> groups;  // The row groups to read.
};

// Reads a Parquet column of plain text or numbers straight from its pages. Most columns are such,
// and an Arrow array of text would cost a copy of each value. Parquet's library may throw.
class FlatColumn {
 public:
  // Null unless the field is of that kind. `source` must outlive it.
  static std::unique_ptr<FlatColumn> For(const parquet::arrow::SchemaField& field,
                                         const ParquetSource& source);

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

#pragma once

#include <arrow/array.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "lib/data/formats/arrow/arrow_file.h"
#include "lib/data/formats/arrow/flat_column.h"
#include "lib/data/formats/column_reader.h"
#include "lib/data/values/value_arena.h"

namespace shoal {

// What the formats that Arrow reads have in common. Each says how to open its file.
class ArrowReader : public ColumnReader {
 public:
  absl::Status Open(const ReadRequest& request);

  bool HasObjects() const final { return has_objects_; }
  std::shared_ptr<arrow::Array> ArrowColumn(int column) const final;

 protected:
  // From the schema down, the position of each struct that a field lies in, and then its own.
  using FieldPath = std::vector<int>;

  // `format` is its name, for messages.
  ArrowReader(FileReader& file, const ReadRequest& request, const char* format);

  virtual arrow::Result<std::shared_ptr<arrow::Schema>> OpenFile() = 0;

  // A cheaper way to read a field of the schema, if there is one. Select() then leaves it out.
  virtual std::unique_ptr<FlatColumn> ReadFlat(int /*field*/) { return nullptr; }

  // Prepares to read at least these fields.
  virtual absl::Status Select(const std::vector<FieldPath>& fields) = 0;

  // Null at the end. It is checked before it is used.
  virtual arrow::Result<std::shared_ptr<arrow::RecordBatch>> ReadBatch() = 0;

  absl::Status Check(const arrow::Status& status) const;
  absl::Status CheckExpansion(double size) const;

  const std::shared_ptr<ArrowFile> file_;
  const ValueRules rules_;
  const int64_t largest_expansion_;
  // A damaged file may claim any size. The cap goes by the proxy's count, which is this file's
  // alone.
  arrow::ProxyMemoryPool counted_memory_{arrow::system_memory_pool()};
  arrow::CappedMemoryPool memory_{&counted_memory_, largest_expansion_};

 private:
  absl::Status Fill(size_t most) final;
  absl::StatusOr<std::vector<FieldPath>> ChooseColumns(const arrow::Schema& schema,
                                                       const ReadRequest& request);
  absl::Status LimitToFlatValues(size_t& count);
  absl::Status TakeNextBatch();
  arrow::Status Take(const std::string& name, const std::shared_ptr<arrow::Array>& array);

  // The libraries under Arrow throw, and it does not catch that everywhere.
  template <typename Call>
  absl::Status Guarded(Call call) const;

  const char* const format_;
  std::map<std::string, int> columns_;  // By the file's name for them.
  std::map<int, std::shared_ptr<arrow::DataType>> types_;
  std::map<int, std::string> constants_;
  std::vector<std::unique_ptr<FlatColumn>> flat_;        // By column. Some are null.
  std::map<int, std::shared_ptr<arrow::Array>> arrays_;  // By column.
  int64_t rows_ = 0;                                     // In those.
  int64_t next_row_ = 0;
  bool ended_ = false;
  bool has_objects_ = true;   // Unless a dot is part of some field's own name.
  std::vector<Value> cells_;  // Column by column.
  ValueArena arena_;
};

std::unique_ptr<ArrowReader> NewParquetReader(FileReader& file, const ReadRequest& request);
std::unique_ptr<ArrowReader> NewFeatherReader(FileReader& file, const ReadRequest& request);
std::unique_ptr<ArrowReader> NewOrcReader(FileReader& file, const ReadRequest& request);

}  // namespace shoal

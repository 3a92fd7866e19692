#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/features/features.h"
#include "lib/data/formats/column_batch.h"
#include "lib/io/file_system.h"

namespace arrow {
class Array;
}

namespace shoal {

// Reads a file of some format as batches of typed columns.
class ColumnReader {
 public:
  virtual ~ColumnReader() = default;

  // Moves to the next batch, of 1 to `most` records. False at the end. An error means that the rest
  // cannot be read, and comes only after all records before it.
  absl::StatusOr<bool> Next(size_t most = kLargestBatch);

  // Has it read only the records that begin in a part of `file`, which it was opened on. Call it
  // before Next(). False, changing nothing, if the file can only be read from its start.
  virtual absl::StatusOr<bool> KeepTo(FileReader& /*file*/, const pb::DataFile::Part& /*part*/) {
    return false;
  }

  // In text whose bytes are the file's own: the offset at which the search for the next record
  // begins, and the number of the line there.
  virtual std::optional<Position> next_position() const { return std::nullopt; }

  // If the dialect has a separator: the CRC-32C of the bytes passed since the first call of this.
  virtual uint32_t Checksum() { return 0; }

  // Valid until the next call of Next().
  const ColumnBatch& batch() const { return batch_; }

  // A column of the batch just as the file has it, if Arrow has read that. Otherwise null.
  virtual std::shared_ptr<arrow::Array> ArrowColumn(int /*column*/) const { return nullptr; }

  // Such as "a.csv, line 7", for a record of the batch.
  std::string Place(size_t record) const { return PlaceOfLine(batch_.positions[record].line); }

  // If it has a separator, the file can be entered again at any record's position.
  const pb::Dialect& dialect() const { return dialect_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  // Whether a column a.b is a field of an object, which can be read whole as a.
  virtual bool HasObjects() const { return false; }

  // These are of the records so far. Where each record names its own columns: those that are needed
  // and that none has had, each with a hint, and whether a column had been met by some line.
  virtual std::vector<pb::AbsentColumn> AbsentColumns() const { return {}; }
  virtual bool HasHad(int /*column*/, int64_t /*line*/) const { return true; }
  virtual int64_t empty_rows() const { return 0; }
  virtual int64_t last_line() const { return position_.line; }

 protected:
  ColumnReader(std::string path, const char* unit) : path_(std::move(path)), unit_(unit) {}

  // Adds up to `most` records to the batch, which is empty, and none only at the end. Those that it
  // has added before an error count.
  virtual absl::Status Fill(size_t most) = 0;

  std::string PlaceOfLine(int64_t line) const;

  // For a reader that starts over, and may not have been read to its end.
  void ForgetError() { coming_error_ = absl::OkStatus(); }

  const std::string path_;
  ColumnBatch batch_;
  Position position_{.line = 0};  // Of the last record.
  pb::Dialect dialect_;
  std::vector<std::string> warnings_;

 private:
  const char* const unit_;
  absl::Status coming_error_;
};

// What a caller wants of a file.
struct ReadRequest {
  std::string path;
  const Features& features;
  Labels labels = Labels::kNeeded;
  std::vector<std::string> also;  // Columns beside the features'.
  bool everything = false;        // All columns. Then dialect() may gain some with any batch.
  std::string encoding;           // In place of the spec's, unless it is empty.

  std::vector<std::string> Columns() const;

  // For a format that does not show its own.
  DecimalMark DeclaredMark() const;
};

class ColumnFinder {
 public:
  // `dialect` must outlive it.
  explicit ColumnFinder(const pb::Dialect& dialect);

  // The position of a column, by its exact name or else in any letter case.
  absl::StatusOr<int> Find(const std::string& name) const;
  bool Has(const std::string& name) const;

 private:
  const pb::Dialect& dialect_;
  std::map<std::string, std::vector<int>> by_folded_name_;
};

// The columns that libsvm and libffm are read as. The middle three are lists, side by side.
enum SparseColumn { kSparseLabel, kSparseFields, kSparseIndices, kSparseValues, kSparseWeight };

}  // namespace shoal

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/features/features.h"
#include "lib/io/byte_stream.h"

// Every format is read as rows of UTF-8 text. What the text means is the Decoder's business.
namespace shoal {

// Limits, well above real use. docs/data.md repeats them.
inline constexpr size_t kLongestRecord = 16 << 20;
inline constexpr size_t kMostColumns = 100'000;
inline constexpr size_t kLongestList = 100'000;
inline constexpr size_t kDeepestNesting = 64;

struct Row {
  using List = std::optional<std::span<const std::string_view>>;

  List ListAt(size_t column) const { return lists.empty() ? std::nullopt : lists[column]; }

  std::span<const std::string_view> fields;  // A missing value is empty.
  std::span<const List> lists;  // Empty, or by column. A list stands in place of its field.
  std::span<const size_t>
      nested;  // Columns with lists of lists or of objects, which no feature can take.
  // Every byte is ASCII from the hyphen up, and none is a point. So no id needs tidying. Also,
  // eight bytes may be read from the start of any field, however short.
  bool plain = false;
  std::string_view flaw;  // Why it is no record, if it is not. The rows after it are unharmed.
};

struct Position {
  int64_t offset = 0;
  int64_t line = 1;  // Or the row's number, where there are no lines.
};

class RowReader {
 public:
  virtual ~RowReader() = default;

  // Moves to the next row. False at the end. An error means that the rest cannot be read.
  virtual absl::StatusOr<bool> Next() = 0;

  // Valid until the next call of Next().
  const Row& row() const { return row_; }
  const Position& position() const { return position_; }

  // Such as "a.csv, line 7".
  std::string Place() const;

  // If it has a separator, the file can be entered again at any row's position().
  const pb::Dialect& dialect() const { return dialect_; }
  const std::vector<std::string>& warnings() const { return warnings_; }

  // These are of the rows so far. Where each record names its own columns: those that are needed
  // and that none has had, each with a hint, and whether any has had a column.
  virtual std::vector<pb::AbsentColumn> AbsentColumns() const { return {}; }
  virtual bool HasHad(int /*column*/) const { return true; }
  virtual int64_t empty_rows() const { return 0; }
  virtual int64_t last_line() const { return position_.line; }

 protected:
  RowReader(std::string path, const char* unit) : path_(std::move(path)), unit_(unit) {}

  const std::string path_;
  Row row_;
  Position position_{.line = 0};
  pb::Dialect dialect_;
  std::vector<std::string> warnings_;

 private:
  const char* const unit_;
};

// What a caller wants of a file.
struct RowRequest {
  std::string path;
  const Features& features;
  Labels labels = Labels::kNeeded;
  std::vector<std::string> also;  // Columns beside the features'.
  bool everything = false;        // All columns. Then dialect() may gain some with any row.
  std::string encoding;           // In place of the spec's, unless it is empty.

  std::vector<std::string> Columns() const;
};

// Finds out the file's compression and format. `file` must outlive the reader. Text that is not in
// its encoding is an error, and no bad record.
absl::StatusOr<std::unique_ptr<RowReader>> OpenRows(FileReader& file, const RowRequest& request);

// The bytes of a text file, seen through any compression. `file` must outlive them.
absl::StatusOr<ReadBuffer> OpenDecompressed(FileReader& file, const std::string& path);

// Rows of a delimited file, from `begin` to `end_offset`. The caller knows their columns.
std::unique_ptr<RowReader> ReenterRows(FileReader& file, const std::string& path, char separator,
                                       Position begin, int64_t end_offset);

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

// The columns that libsvm and libffm are read as. The last three are lists, side by side.
enum SparseColumn { kSparseLabel, kSparseFields, kSparseIndices, kSparseValues };

}  // namespace shoal

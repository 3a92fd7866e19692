#pragma once

#include <string>
#include <vector>

#include "lib/data/formats/column_reader.h"
#include "lib/data/values/value_arena.h"

namespace shoal {

// Gathers a batch from a format that is parsed one record at a time.
class BatchBuilder {
 public:
  ValueArena& arena() { return arena_; }

  // The cell of the record that is being parsed. It is null until it is set.
  Value& operator[](size_t column) {
    if (record_.size() <= column) record_.resize(column + 1);
    return record_[column];
  }

  // Says why the record is no good. The first reason counts.
  void Spoil(std::string flaw) {
    if (flaw_.empty()) flaw_ = std::move(flaw);
  }
  bool is_spoilt() const { return !flaw_.empty(); }
  const std::string& flaw() const { return flaw_; }

  // Forgets what has been said of the record.
  void Restart();

 private:
  friend class RecordwiseReader;

  ValueArena arena_;
  std::vector<Value> record_;
  std::string flaw_;
};

// A reader of such a format.
class RecordwiseReader : public ColumnReader {
 protected:
  // With `one_by_one` each batch is one record, so that any record may add columns.
  RecordwiseReader(std::string path, const char* unit, bool one_by_one)
      : ColumnReader(std::move(path), unit), one_by_one_(one_by_one) {}

  // Parses the next record into `builder_`, and moves `position_` to it. False at the end.
  virtual absl::StatusOr<bool> ReadRecord() = 0;

  std::string PlaceOfRecord() const { return PlaceOfLine(position_.line); }

  BatchBuilder builder_;

 private:
  absl::Status Fill(size_t most) final;

  const bool one_by_one_;
  std::vector<Value> cells_;  // Record by record.
};

}  // namespace shoal

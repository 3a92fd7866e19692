#pragma once

#include "lib/rows/keys.h"
#include "lib/variables/elements.h"

namespace shoal {

// How a program's variable is cut up. Its rows are kept in blocks, each in one partition. An
// indexed variable's blocks are runs of rows, dealt round the partitions, and a hashed one's are
// single rows.
class VariableShape {
 public:
  // Of a spec that has passed CheckSpec().
  explicit VariableShape(const pb::VariableSpec& spec);

  Type type() const { return type_; }
  bool is_hashed() const { return is_hashed_; }
  size_t width() const { return width_; }  // Elements in a row.
  size_t row_bytes() const { return width_ * SizeOf(type_); }
  size_t block_rows() const { return block_rows_; }

  // These two are for an indexed variable.
  int64_t rows() const { return rows_; }
  int64_t blocks() const;

  // Consecutive rows of one block.
  struct Place {
    Id block;
    size_t first_row;
    size_t rows;
  };
  Place PlaceOf(Id id, bool is_block) const;
  bool Has(Id id, bool is_block) const;

  int PartitionOf(Id block, int partitions) const;

 private:
  Type type_;
  bool is_hashed_;
  int64_t rows_;
  size_t width_ = 1;
  size_t block_rows_ = 1;
  uint64_t first_partition_;
};

// What each row of a variable holds, in a slot or, for "", itself. NOT_FOUND if it has no such
// slot.
struct RowKind {
  size_t bytes() const;
  Shape ShapeOf(size_t rows) const;
  std::string BlankRow() const;

  Type type;
  Shape shape;
  double blank = 0;  // The first value of a slot.
};
absl::StatusOr<RowKind> RowKindOf(const pb::VariableFacts& facts, const std::string& slot = "");

// The type of an optimizer's slots. Adam's squares are too small for anything but doubles.
inline Type SlotTypeOf(const pb::OptimizerSpec& optimizer, Type variable) {
  return optimizer.type() == pb::OptimizerSpec::adam ? Type::kFloat64 : variable;
}

absl::Status CheckSpec(const pb::VariableSpec& spec);

// Such as "indexed float32 [4, 2]".
std::string Describe(const pb::VariableSpec& spec);

}  // namespace shoal

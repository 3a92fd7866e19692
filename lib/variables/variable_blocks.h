#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/status/status.h"
#include "lib/model/optimizer.h"
#include "lib/rows/table.h"
#include "lib/variables/gradient_sums.h"
#include "lib/variables/variable_shape.h"

namespace shoal {

// One partition's blocks of a program's variable, with their slots. A block takes memory from its
// first change; until then it reads as its first value, a function of the seed and its id.
//
// Each change is given the journal's sequence number, which seeds admission and dates new slots.
// Not thread-safe.
class VariableBlocks {
 public:
  // The values themselves, an optimizer's slot, or a mark.
  struct Column {
    Column(Type element_type, size_t block_elements, int64_t sequence);

    Type type;
    size_t elements;  // In a block.
    int64_t created_at;
    WideTable blocks;
  };
  // By slot, and "" for the values. A snapshot that is being written shares them.
  using Columns = std::map<std::string, std::shared_ptr<Column>>;

  VariableBlocks(pb::VariableSpec spec, uint64_t seed);

  const pb::VariableSpec& spec() const { return spec_; }
  const VariableShape& shape() const { return shape_; }
  const Columns& columns() const { return columns_; }
  Columns& columns() { return columns_; }
  size_t blocks() const;
  // Of the blocks that have been written, in no particular order.
  void AppendIds(Ids& ids) const;

  // INVALID_ARGUMENT if it does not fit the variable. The other methods trust what has passed.
  absl::Status Check(const pb::Selection& rows) const;
  absl::Status Check(const pb::Change& change) const;

  // Appends to `out`. `blank_row` has the size of the slot's rows.
  void Read(const VariableShape::Place& place, const std::string& slot,
            const std::string& blank_row, std::string& out) const;

  // Carries out any change but a gradient, which goes to Optimize().
  void Apply(const pb::Change& change, int64_t sequence);

  void Optimize(const Kernels& kernels, const pb::OptimizerSpec& optimizer,
                const RateInputs& inputs, const GradientSums& sums, int64_t sequence);

 private:
  // Null if the block has nothing in that slot.
  const char* Find(const std::string& slot, Id block) const;
  Column& ColumnFor(const std::string& slot, Type type, size_t width, int64_t sequence);
  // These two create the block if need be.
  char* Values(Id block, int64_t sequence);
  static char* Slot(Column& column, Id block, double first_value);
  bool HasOrAdmits(Id block, int64_t sequence) const;
  void FirstValues(const VariableShape::Place& place, char* out) const;
  void Filter(const pb::Change& change);

  pb::VariableSpec spec_;
  VariableShape shape_;
  uint64_t seed_;
  Columns columns_;
};

}  // namespace shoal

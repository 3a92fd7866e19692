#pragma once

#include "serve/export/onnx_graph.h"
#include "serve/sorted_rows.h"

namespace shoal {

// A table of a built-in model in an ONNX graph: its rows in key order, and then one of zeros.
// It must outlive the graph's Write().
class OnnxTable {
 public:
  using Value = OnnxGraph::Value;

  OnnxTable(const SavedModel& model, int table, OnnxGraph& graph)
      : graph_(graph),
        name_(model.layout().tables(table).name()),
        rows_(SortRows<int64_t>(model, table)) {}

  int64_t zero_row() const { return std::ssize(rows_); }

  // The row of a key, or zero_row(): now, and for each of a tensor of keys when the graph runs.
  int64_t RowOf(Key key) const;
  Value RowsOf(const Value& keys);

  // One of the table's variables, for all rows.
  Value Weights(const std::string& name, const VariablePlace& place);
  // A number for each row, which is -1 unless `by_row` has it.
  Value Numbers(const std::string& name, const std::map<int64_t, int64_t>& by_row);

 private:
  OnnxGraph& graph_;
  const std::string name_;
  const SortedRows<int64_t> rows_;
  std::vector<int64_t> directory_;
};

}  // namespace shoal

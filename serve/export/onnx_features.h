#pragma once

#include "lib/data/features/features.h"
#include "lib/model/layers/onnx_writer.h"
#include "serve/export/onnx_table.h"

namespace shoal {

// Whether some feature has numbers so large, and so close together, that a float32 would blur them.
bool NeedsDoubles(const Features& features, const pb::Statistics& statistics);

// An ONNX graph's inputs, and what Decoder and Transformer make of them.
class OnnxFeatures {
 public:
  using Value = OnnxGraph::Value;

  OnnxFeatures(const SavedModel& model, OnnxGraph& graph, std::span<OnnxTable> tables);

  // The transformed numerics: [records, numbers]. Empty if there are none.
  const Value& numbers() const { return numbers_; }

  // How many features have rows.
  int64_t with_rows() const { return listed_ + bucketed_; }

  // `weights` is a variable of that table.
  OnnxWriter::Rows LookUp(int table, const Value& weights);

 private:
  void AddNumbers(const Value& numerics);
  void AddBuckets(const Value& numerics, std::span<const OnnxTable> tables);
  void AddKeys(std::span<OnnxTable> tables);
  Value ScaledValues(const Value& values, OnnxTable& table);
  void AddAbsentIndices(const Value& present, const OnnxTable& table);
  Value Columns(const Value& numerics, const std::vector<int64_t>& columns);

  OnnxGraph& graph_;
  const Features features_;
  const pb::Statistics& statistics_;
  const int64_t bucketed_;
  const int64_t listed_;  // The features whose keys are an input.
  Value numbers_;
  // These two are by table. libsvm and libffm have only one.
  std::vector<Value> bucket_rows_;
  std::vector<Value> key_rows_;
  Value key_weights_;
  Value absent_rows_;
  Value absent_weights_;
};

}  // namespace shoal

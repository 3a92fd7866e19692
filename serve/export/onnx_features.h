#pragma once

#include "lib/data/features/features.h"
#include "serve/export/onnx_table.h"

namespace shoal {

// Whether some feature has numbers so large, and so close together, that a float32 would blur them.
bool NeedsDoubles(const Features& features, const pb::Statistics& statistics);

// An ONNX graph's inputs, and what Decoder and Transformer make of them.
class OnnxFeatures {
 public:
  using Value = OnnxGraph::Value;

  OnnxFeatures(const SavedModel& model, OnnxGraph& graph, OnnxTable& table);

  // The transformed numerics: [records, numbers]. Empty if there are none.
  const Value& numbers() const { return numbers_; }

  // How many features have rows.
  int64_t with_rows() const { return listed_ + bucketed_; }

  struct Rows {
    Value by_feature;     // [records, features, width]
    Value by_key;         // [records, features, list length, width], weighed, and without buckets.
    Value by_absent_key;  // [records, centred indices, width], weighed. Empty if none is centred.
  };
  // `weights` is a variable of the table.
  Rows LookUp(const Value& weights);

 private:
  void AddNumbers(const Value& numerics);
  void AddBuckets(const Value& numerics, const OnnxTable& table);
  void AddKeys(OnnxTable& table);
  Value ScaledValues(const Value& values, OnnxTable& table);
  void AddAbsentIndices(const Value& present, const OnnxTable& table);
  Value Columns(const Value& numerics, const std::vector<int64_t>& columns);

  OnnxGraph& graph_;
  const Features features_;
  const pb::Statistics& statistics_;
  const int64_t bucketed_;
  const int64_t listed_;  // The features whose keys are an input.
  Value numbers_;
  Value bucket_rows_;
  Value key_rows_;
  Value key_weights_;
  Value absent_rows_;
  Value absent_weights_;
};

}  // namespace shoal

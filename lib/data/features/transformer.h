#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "lib/data/decoding/raw_batch.h"
#include "lib/data/features/batch.h"
#include "lib/data/features/bounds.h"
#include "lib/data/features/buckets.h"
#include "lib/data/features/features.h"
#include "lib/data/features/input_order.h"
#include "lib/data/features/value_scaler.h"

namespace shoal {

// Those of a multiclass label, by its position. Any other has none.
pb::Statistics::Classes ClassesOf(const pb::Statistics& statistics, size_t label);

// The part of preparing a record that needs the statistics of the training data.
class Transformer {
 public:
  Transformer(const Features& features, const pb::Statistics& statistics);

  // With room for what Add() makes.
  Records NewRecords() const { return {dense_inputs_, keyed_inputs_, labels_.size()}; }

  void Add(const RawRecord& record, Records& records);

 private:
  struct Dense {
    int number;
    pb::FeatureSpec::Transform transform;
    double mean;
    double deviation;
    Bounds bounds;
  };
  struct Bucketed : Buckets {
    int number;
  };

  std::span<const float> LabelsOf(const RawRecord& record);
  KeyLists IdsOf(const RawRecord& record);
  KeyLists FieldsOf(const KeyLists& own);

  size_t dense_inputs_;
  size_t keyed_inputs_;
  bool is_sparse_;
  std::vector<Dense> dense_;
  std::vector<Bucketed> bucketed_;
  std::optional<ValueScaler> scaler_;
  absl::flat_hash_map<std::pair<size_t, Key>, float> class_numbers_;  // By label and class.
  // As Statistics.zero_without_given, each with the head that it is given.
  std::vector<std::pair<int, int>> zero_without_given_;
  KeyOrder key_order_;

  // Scratch.
  std::vector<float> labels_;
  std::vector<Key> keys_;
  std::vector<uint32_t> ends_;
  std::vector<float> weights_;
};

}  // namespace shoal

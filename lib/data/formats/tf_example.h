#pragma once

#include <string_view>
#include <vector>

#include "lib/data/formats/batch_builder.h"
#include "lib/data/formats/named_columns.h"
#include "proto/tf_example.pb.h"

namespace shoal {

// It keeps its buffers from one record to the next.
class TfExampleParser {
 public:
  // Makes one tf.Example the builder's record. Any other bytes spoil the record.
  void Parse(std::string_view bytes, int64_t line, NamedColumns& columns, BatchBuilder& builder);

 private:
  pb::TfExample example_;
  std::vector<Value> items_;
};

}  // namespace shoal

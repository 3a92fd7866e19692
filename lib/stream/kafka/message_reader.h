#pragma once

#include "lib/data/formats/batch_builder.h"
#include "lib/data/formats/named_columns.h"
#include "lib/data/formats/tf_example.h"
#include "lib/stream/kafka/client.h"
#include "lib/stream/kafka/schema_registry.h"

namespace shoal {

// Reads each message as one record. Whatever a message holds, it can spoil only that record.
class MessageReader final : public RecordwiseReader {
 public:
  // The request's path names the partition. All three must outlive this.
  MessageReader(const Messages& messages, const ReadRequest& request, SchemaRegistry& registry);

  std::vector<pb::AbsentColumn> AbsentColumns() const override { return columns_.Absent(); }
  bool HasHad(int column, int64_t line) const override { return columns_.HasHad(column, line); }

 private:
  absl::StatusOr<bool> ReadRecord() override;
  void ReadDelimited(std::string_view line);
  void SetField(size_t field, Value value);
  absl::Status ReadAvro(std::string_view message);

  const Messages& messages_;
  const pb::DataSpec& data_;
  const pb::DataSpec::Format format_;
  const std::string separator_;
  SchemaRegistry& registry_;
  NamedColumns columns_;
  TfExampleParser example_;
  std::vector<int> columns_of_fields_;  // Negative for a field that is not wanted.
  size_t next_ = 0;
};

}  // namespace shoal

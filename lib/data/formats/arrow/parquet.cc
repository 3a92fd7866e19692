#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>

#include <numeric>
#include <set>

#include "absl/numeric/int128.h"
#include "lib/base/encoding.h"
#include "lib/base/text.h"
#include "lib/data/formats/arrow/arrow_reader.h"

namespace shoal {
namespace {

void AddLeaves(const parquet::arrow::SchemaField& field, std::set<int>& leaves) {
  if (field.is_leaf()) leaves.insert(field.column_index);
  for (const auto& child : field.children) AddLeaves(child, leaves);
}

class ParquetReader final : public ArrowReader {
 public:
  ParquetReader(FileReader& file, const ReadRequest& request)
      : ArrowReader(file, request, "Parquet") {}

  // A row group is taken to begin where its first row would, if all rows were of one size.
  absl::StatusOr<bool> KeepTo(FileReader& file, const pb::DataFile::Part& part) override {
    const int64_t rows = std::reduce(group_rows_.begin(), group_rows_.end());
    source_.groups.clear();
    int64_t before = 0;
    for (int i = 0; i < std::ssize(group_rows_); before += group_rows_[i++]) {
      const auto begin = absl::int128(before) * file.info().size / std::max<int64_t>(rows, 1);
      if (begin < part.begin() || begin >= part.end()) continue;
      if (source_.groups.empty()) position_.line = before;
      source_.groups.push_back(i);
    }
    SHOAL_RETURN_IF_ERROR(ReadGroups());
    return true;
  }

 private:
  // With these, a row group is never in memory whole.
  static constexpr int64_t kRowsAtOnce = 1024;
  static constexpr int64_t kBytesPerColumnAtOnce = 64 << 10;
  static constexpr int64_t kRemoteBytesAtOnce = 32
                                                << 20;  // Of all columns. Each read is a request.

  arrow::Result<std::shared_ptr<arrow::Schema>> OpenFile() override {
    parquet::ReaderProperties& properties = source_.properties;
    // Thrift makes room for a list or a text before it reads it, and none is longer than the file.
    const auto within_file = [&](int32_t limit) {
      return static_cast<int32_t>(std::min<int64_t>(limit, file_->GetSize().ValueOr(0)));
    };
    properties.set_thrift_container_size_limit(
        within_file(properties.thrift_container_size_limit()));
    properties.set_thrift_string_size_limit(within_file(properties.thrift_string_size_limit()));
    properties.enable_buffered_stream();
    properties.set_buffer_size(kBytesPerColumnAtOnce);
    properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrow_properties(/*use_threads=*/false);
    arrow_properties.set_pre_buffer(false);
    arrow_properties.set_batch_size(kRowsAtOnce);
    if (rules_ != ValueRules::kFirst) {
      arrow_properties.set_arrow_extensions_enabled(true);  // For UUIDs that Arrow did not write.
      arrow_properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    }
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(file_, properties));
    ARROW_ASSIGN_OR_RAISE(reader_,
                          builder.memory_pool(&memory_)->properties(arrow_properties)->Build());
    source_.metadata = reader_->parquet_reader()->metadata();
    arrow::FieldVector fields;
    for (const auto& field : reader_->manifest().schema_fields) fields.push_back(field.field);
    return arrow::schema(fields);
  }

  std::unique_ptr<FlatColumn> ReadFlat(int position) override {
    const parquet::arrow::SchemaField& field = reader_->manifest().schema_fields.at(position);
    auto column = FlatColumn::For(field, source_);
    if (column) flat_leaves_.insert(field.column_index);
    return column;
  }

  absl::Status Select(const std::vector<FieldPath>& fields) override {
    std::set<int> leaves;
    for (const FieldPath& path : fields) {
      const parquet::arrow::SchemaField* field = &reader_->manifest().schema_fields.at(path[0]);
      for (const int child : std::span(path).subspan(1)) field = &field->children.at(child);
      AddLeaves(*field, leaves);
    }
    const auto& metadata = source_.metadata;
    leaves_.assign(leaves.begin(), leaves.end());
    leaves.merge(flat_leaves_);
    SHOAL_RETURN_IF_ERROR(CheckSizes(*metadata, leaves));
    if (IsRemote(path_)) {
      const int64_t share = kRemoteBytesAtOnce / std::max<int64_t>(1, std::ssize(leaves));
      source_.properties.set_buffer_size(std::max(kBytesPerColumnAtOnce, share));
    }
    for (int i = 0; i < metadata->num_row_groups(); ++i) {
      source_.groups.push_back(i);
      group_rows_.push_back(metadata->RowGroup(i)->num_rows());
      if (group_rows_.back() < 0) return Check(arrow::Status::Invalid("a row count is negative"));
    }
    return ReadGroups();
  }

  absl::Status ReadGroups() {
    return Check(reader_->GetRecordBatchReader(source_.groups, leaves_).Value(&batches_));
  }

  absl::Status CheckSizes(const parquet::FileMetaData& metadata,
                          const std::set<int>& leaves) const {
    double expanded = 0;
    for (int i = 0; i < metadata.num_row_groups(); ++i) {
      const auto group = metadata.RowGroup(i);
      const auto rows = static_cast<double>(group->num_rows());
      expanded += rows;
      for (const int leaf : leaves) {
        const auto chunk = group->ColumnChunk(leaf);
        const auto values = static_cast<double>(chunk->num_values());
        expanded += std::max(values, static_cast<double>(chunk->total_uncompressed_size()));
        if (values > rows * kLongestList) {
          return Invalid("%s, column %s: has lists of more than %s values", path_,
                         Quoted(chunk->path_in_schema()->ToDotString()), WithCommas(kLongestList));
        }
      }
    }
    return CheckExpansion(expanded);
  }

  arrow::Result<std::shared_ptr<arrow::RecordBatch>> ReadBatch() override {
    return batches_->Next();
  }

  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::set<int> flat_leaves_;
  std::vector<int> leaves_;  // The others that are read.
  ParquetSource source_{*file_, parquet::ReaderProperties(&memory_)};
  std::vector<int64_t> group_rows_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
};

}  // namespace

std::unique_ptr<ArrowReader> NewParquetReader(FileReader& file, const ReadRequest& request) {
  return std::make_unique<ParquetReader>(file, request);
}

}  // namespace shoal

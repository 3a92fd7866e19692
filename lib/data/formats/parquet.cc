#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/util/float16.h>
#include <arrow/util/uri.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/metadata.h>

#include <map>
#include <numeric>
#include <set>

#include "absl/strings/str_split.h"
#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/formats/formats.h"
#include "lib/data/formats/row_builder.h"
#include "lib/io/codecs.h"

namespace shoal {
namespace {

// With these, a row group is never in memory whole.
constexpr int64_t kRowsAtOnce = 1024;
constexpr int64_t kBytesPerColumnAtOnce = 64 << 10;

// Keeps the file's own error, which Arrow would turn into text.
class ArrowFile final : public arrow::io::RandomAccessFile {
 public:
  explicit ArrowFile(FileReader& file) : file_(file) {}

  const absl::Status& error() const { return error_; }

  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
  arrow::Result<int64_t> Tell() const override { return offset_; }
  arrow::Result<int64_t> GetSize() override { return file_.info().size; }

  arrow::Status Seek(int64_t offset) override {
    offset_ = offset;
    return {};
  }

  arrow::Result<int64_t> Read(int64_t size, void* out) override {
    const absl::StatusOr<size_t> got =
        file_.ReadAt(offset_, {static_cast<char*>(out), static_cast<size_t>(size)});
    error_.Update(got.status());
    if (!got.ok()) return arrow::Status::IOError(MessageOf(error_));
    offset_ += static_cast<int64_t>(*got);
    return static_cast<int64_t>(*got);
  }

  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(int64_t size) override {
    std::string bytes(std::clamp<int64_t>(size, 0, file_.info().size), '\0');
    ARROW_ASSIGN_OR_RAISE(const int64_t got, Read(std::ssize(bytes), bytes.data()));
    bytes.resize(got);
    return arrow::Buffer::FromString(std::move(bytes));
  }

 private:
  FileReader& file_;
  int64_t offset_ = 0;
  absl::Status error_;
};

template <typename Array>
const Array& As(const arrow::Array& array) {
  return static_cast<const Array&>(array);
}

void AddValue(const arrow::Array& array, int64_t row, RowBuilder& builder) {
  using arrow::Type;
  if (array.IsNull(row)) return builder.Add("");
  switch (array.type_id()) {
    case Type::BOOL:
      return builder.Add(As<arrow::BooleanArray>(array).Value(row) ? "true" : "false");
    case Type::INT8: return builder.Add(int64_t{As<arrow::Int8Array>(array).Value(row)});
    case Type::INT16: return builder.Add(int64_t{As<arrow::Int16Array>(array).Value(row)});
    case Type::INT32: return builder.Add(int64_t{As<arrow::Int32Array>(array).Value(row)});
    case Type::INT64: return builder.Add(As<arrow::Int64Array>(array).Value(row));
    case Type::UINT8: return builder.Add(int64_t{As<arrow::UInt8Array>(array).Value(row)});
    case Type::UINT16: return builder.Add(int64_t{As<arrow::UInt16Array>(array).Value(row)});
    case Type::UINT32: return builder.Add(int64_t{As<arrow::UInt32Array>(array).Value(row)});
    case Type::UINT64: return builder.Add(As<arrow::UInt64Array>(array).Value(row));
    case Type::HALF_FLOAT:
      return builder.Add(
          arrow::util::Float16::FromBits(As<arrow::HalfFloatArray>(array).Value(row)).ToFloat());
    case Type::FLOAT: return builder.Add(As<arrow::FloatArray>(array).Value(row));
    case Type::DOUBLE: return builder.Add(As<arrow::DoubleArray>(array).Value(row));
    case Type::STRING: return builder.Add(As<arrow::StringArray>(array).GetView(row));
    case Type::LARGE_STRING: return builder.Add(As<arrow::LargeStringArray>(array).GetView(row));
    case Type::STRING_VIEW: return builder.Add(As<arrow::StringViewArray>(array).GetView(row));
    case Type::BINARY: return builder.AddBytes(As<arrow::BinaryArray>(array).GetView(row));
    case Type::LARGE_BINARY:
      return builder.AddBytes(As<arrow::LargeBinaryArray>(array).GetView(row));
    case Type::BINARY_VIEW: return builder.AddBytes(As<arrow::BinaryViewArray>(array).GetView(row));
    case Type::FIXED_SIZE_BINARY:
      return builder.AddBytes(As<arrow::FixedSizeBinaryArray>(array).GetView(row));
    case Type::DICTIONARY: {
      const auto& coded = As<arrow::DictionaryArray>(array);
      return AddValue(*coded.dictionary(), coded.GetValueIndex(row), builder);
    }
    default: {  // Decimals, dates and times.
      const auto scalar = array.GetScalar(row);
      return scalar.ok() ? builder.AddBytes((*scalar)->ToString())
                         : builder.Spoil(scalar.status().message());
    }
  }
}

void AddCell(const arrow::Array& array, int64_t row, int column, RowBuilder& builder) {
  const auto add_list = [&](const auto& lists) {
    builder.Begin(column, /*is_list=*/true);
    if (lists.values()->num_fields() > 0) return builder.MarkNested();
    const int64_t count = std::min<int64_t>(lists.value_length(row), kLongestList + 1);
    for (int64_t i = 0; i < count; ++i)
      AddValue(*lists.values(), lists.value_offset(row) + i, builder);
  };
  if (array.IsNull(row)) return;
  switch (array.type_id()) {
    case arrow::Type::LIST:
    case arrow::Type::MAP: return add_list(As<arrow::ListArray>(array));
    case arrow::Type::LARGE_LIST: return add_list(As<arrow::LargeListArray>(array));
    case arrow::Type::FIXED_SIZE_LIST: return add_list(As<arrow::FixedSizeListArray>(array));
    default: builder.Begin(column, /*is_list=*/false); return AddValue(array, row, builder);
  }
}

struct Column {
  std::string name;
  std::vector<int> leaves;  // More than one for a list of structs.
};

void AddLeaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) AddLeaves(child, leaves);
}

// The field b of a struct a is the column a.b.
void AddColumns(const parquet::arrow::SchemaField& field, const std::string& name,
                std::vector<Column>& columns) {
  if (field.field->type()->id() != arrow::Type::STRUCT)
    return AddLeaves(field, columns.emplace_back(Column{name}).leaves);
  for (const auto& child : field.children)
    AddColumns(child, name + "." + child.field->name(), columns);
}

// Spark and Hive keep a column in folders' names, as in day=2026-12-25/part-0.parquet.
std::map<std::string, std::string> PartitionsIn(const std::string& path) {
  std::map<std::string, std::string> partitions;
  for (const absl::string_view folder : absl::StrSplit(path.substr(0, path.rfind('/') + 1), '/')) {
    const size_t equals = folder.find('=');
    if (equals == absl::string_view::npos || equals == 0) continue;
    const std::string value = arrow::util::UriUnescape(std::string(folder.substr(equals + 1)));
    partitions[arrow::util::UriUnescape(std::string(folder.substr(0, equals)))] =
        value == "__HIVE_DEFAULT_PARTITION__" ? "" : value;
  }
  return partitions;
}

class ParquetReader final : public RowReader {
 public:
  ParquetReader(FileReader& file, const std::string& path)
      : RowReader(path, "row"),
        file_(std::make_shared<ArrowFile>(file)),
        largest_expansion_(kFreeExpansion + kLargestExpansion * file.info().size) {}

  absl::Status Open(const RowRequest& request) {
    SHOAL_RETURN_IF_ERROR(Check(OpenFile()));
    SHOAL_ASSIGN_OR_RETURN(const std::vector<int> leaves, ChooseColumns(request));
    const auto metadata = reader_->parquet_reader()->metadata();
    SHOAL_RETURN_IF_ERROR(CheckSizes(*metadata, leaves));
    std::vector<int> groups(metadata->num_row_groups());
    std::iota(groups.begin(), groups.end(), 0);
    return Check(reader_->GetRecordBatchReader(groups, leaves).Value(&batches_));
  }

  // Parquet's own layer throws, and Arrow does not catch it everywhere.
  template <typename Call>
  absl::Status Guarded(Call call) const {
    try {
      return call();
    } catch (const std::exception& error) {
      return Check(arrow::Status::Invalid(error.what()));
    }
  }

  absl::StatusOr<bool> Next() override {
    while (next_row_ == batch_rows_) {
      std::shared_ptr<arrow::RecordBatch> batch;
      SHOAL_RETURN_IF_ERROR(Guarded([&] { return Check(batches_->ReadNext(&batch)); }));
      if (!batch) return false;
      SHOAL_RETURN_IF_ERROR(Check(batch->ValidateFull()));
      arrays_.clear();
      for (int i = 0; i < batch->num_columns(); ++i)
        SHOAL_RETURN_IF_ERROR(Check(Take(batch->column_name(i), batch->column(i))));
      batch_rows_ = batch->num_rows();
      next_row_ = 0;
    }
    builder_.Clear();
    for (const auto& [column, array] : arrays_) AddCell(*array, next_row_, column, builder_);
    for (const auto& [column, value] : constants_) {
      builder_.Begin(column, /*is_list=*/false);
      builder_.AddBytes(value);
    }
    row_ = builder_.Finish(dialect_.columns_size());
    ++next_row_;
    ++position_.line;
    return true;
  }

 private:
  arrow::Status OpenFile() {
    parquet::ReaderProperties properties(&memory_);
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
    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(file_, properties));
    return builder.memory_pool(&memory_)->properties(arrow_properties)->Build().Value(&reader_);
  }

  // Returns the leaves to read.
  absl::StatusOr<std::vector<int>> ChooseColumns(const RowRequest& request) {
    std::vector<Column> present;
    for (const auto& field : reader_->manifest().schema_fields)
      AddColumns(field, field.field->name(), present);
    if (present.size() > kMostColumns)
      return Invalid("%s has more than %s columns", path_, WithCommas(kMostColumns));
    std::map<std::string, std::string> partitions = PartitionsIn(path_);
    for (const Column& column : present) partitions.erase(column.name);
    for (const auto& [name, value] : partitions) present.push_back({name});

    pb::Dialect all;
    for (const Column& column : present)
      all.add_columns(std::string(TrimmedText(TextOfBytes(column.name))));
    const ColumnFinder finder(all);
    std::set<int> chosen;
    for (const std::string& wanted : request.Columns()) {
      if (!finder.Has(wanted) && request.features.IsOptional(wanted, request.labels)) continue;
      const absl::StatusOr<int> found = finder.Find(wanted);
      if (!found.ok()) return Within(path_, found.status());
      chosen.insert(*found);
    }
    std::vector<int> read;
    for (int i = 0; i < all.columns_size(); ++i) {
      if (!request.everything && !chosen.contains(i)) continue;
      const auto& [name, leaves] = present[i];
      if (partitions.contains(name)) constants_[dialect_.columns_size()] = partitions.at(name);
      columns_[name] = dialect_.columns_size();
      dialect_.add_columns(all.columns(i));
      read.insert(read.end(), leaves.begin(), leaves.end());
    }
    return read;
  }

  absl::Status CheckSizes(const parquet::FileMetaData& metadata,
                          const std::vector<int>& leaves) const {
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
    return expanded > static_cast<double>(largest_expansion_)
               ? Invalid("%s expands more than %d times; is it really data?", path_,
                         kLargestExpansion)
               : absl::OkStatus();
  }

  arrow::Status Take(const std::string& name, const std::shared_ptr<arrow::Array>& array) {
    if (array->type_id() != arrow::Type::STRUCT) {
      if (columns_.contains(name)) arrays_.emplace_back(columns_.at(name), array);
      return {};
    }
    ARROW_ASSIGN_OR_RAISE(const auto fields, As<arrow::StructArray>(*array).Flatten(&memory_));
    for (int i = 0; i < array->num_fields(); ++i)
      ARROW_RETURN_NOT_OK(Take(name + "." + array->type()->field(i)->name(), fields[i]));
    return {};
  }

  absl::Status Check(const arrow::Status& status) const {
    if (status.ok() || !file_->error().ok()) return file_->error();
    const std::string& message = status.message();
    return Invalid("%s: the Parquet file is damaged or cut short: %s", path_,
                   Printable(message.substr(0, message.find('\n'))));
  }

  const std::shared_ptr<ArrowFile> file_;
  const int64_t largest_expansion_;
  // A damaged page may claim any size. The cap goes by the proxy's count, which is this file's
  // alone.
  arrow::ProxyMemoryPool counted_memory_{arrow::system_memory_pool()};
  arrow::CappedMemoryPool memory_{&counted_memory_, largest_expansion_};
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::unique_ptr<arrow::RecordBatchReader> batches_;
  std::map<std::string, int> columns_;  // By the file's name for them.
  std::map<int, std::string> constants_;
  std::vector<std::pair<int, std::shared_ptr<arrow::Array>>> arrays_;
  int64_t batch_rows_ = 0;
  int64_t next_row_ = 0;
  RowBuilder builder_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RowReader>> OpenParquet(FileReader& file,
                                                       const RowRequest& request) {
  auto reader = std::make_unique<ParquetReader>(file, request.path);
  SHOAL_RETURN_IF_ERROR(reader->Guarded([&] { return reader->Open(request); }));
  return reader;
}

}  // namespace shoal

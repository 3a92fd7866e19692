#include "lib/data/formats/arrow/flat_column.h"

#include <arrow/type.h>
#include <parquet/column_reader.h>

#include <array>
#include <cstring>

#include "lib/base/encoding.h"
#include "lib/data/formats/arrow/chunk_stream.h"
#include "lib/data/formats/column_batch.h"

namespace shoal {
namespace {

arrow::Result<std::shared_ptr<parquet::ColumnReader>> OpenChunk(
    const ParquetSource& source, const parquet::RowGroupMetaData& group, int leaf) {
  const auto chunk = group.ColumnChunk(leaf);
  int64_t begin = chunk->data_page_offset();
  if (chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0)
    begin = std::min(begin, chunk->dictionary_page_offset());
  const int64_t size = chunk->total_compressed_size();
  ARROW_ASSIGN_OR_RAISE(const int64_t file_size, source.file.GetSize());
  if (begin < 0 || size < 0 || size > file_size - begin)
    return arrow::Status::Invalid("a column lies outside the file");
  const auto stream = std::make_shared<ChunkStream>(source.file, begin, begin + size,
                                                    source.properties.buffer_size());
  const parquet::ColumnDescriptor* column = source.metadata->schema()->Column(leaf);
  // Arrow before version 3 wrote compressed pages that say they are not.
  const bool always_compressed = source.metadata->writer_version().VersionLt(
      parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
  return parquet::ColumnReader::Make(
      column,
      parquet::PageReader::Open(stream, chunk->num_values(), chunk->compression(),
                                source.properties, *column, always_compressed),
      source.properties.memory_pool());
}

template <typename Physical>
class TypedFlatColumn final : public FlatColumn {
 public:
  TypedFlatColumn(const ParquetSource& source, int leaf) : source_(source), leaf_(leaf) {}

 private:
  using Stored = typename Physical::c_type;
  static constexpr bool kIsText = std::is_same_v<Stored, parquet::ByteArray>;
  static constexpr int64_t kAtOnce = kLargestBatch;
  static constexpr size_t kWordSize = 8;

  // One call reads from one page, which stays in memory until the next.
  arrow::Status ReadMore() override {
    while (rows_left_ == 0 && next_group_ < source_.groups.size()) {
      const auto group = source_.metadata->RowGroup(source_.groups[next_group_++]);
      rows_left_ = group->num_rows();
      if (rows_left_ == 0) continue;
      ARROW_ASSIGN_OR_RAISE(const auto pages, OpenChunk(source_, *group, leaf_));
      pages_ = std::static_pointer_cast<parquet::TypedColumnReader<Physical>>(pages);
    }
    std::array<int16_t, kAtOnce> levels;
    std::array<Stored, kAtOnce> stored;
    int64_t present = 0;
    const int64_t rows = rows_left_ == 0
                             ? 0
                             : pages_->ReadBatch(std::min(kAtOnce, rows_left_), levels.data(),
                                                 nullptr, stored.data(), &present);
    if (rows <= 0) return arrow::Status::Invalid("a column has too few values");
    rows_left_ -= rows;
    ready_ = std::span(values_).first(rows);
    if (!Convert(std::span(stored).first(present)))
      return arrow::Status::Invalid("Invalid UTF8 sequence in a column of text");
    if (present == rows) return {};
    const int16_t level = pages_->descr()->max_definition_level();
    if (std::count(levels.begin(), levels.begin() + rows, level) != present)
      return arrow::Status::Invalid("a column has too few values");
    SpreadOut(std::span(levels).first(rows), level, present);
    return {};
  }

  // Nulls come at random, so this does not branch on them.
  void SpreadOut(std::span<const int16_t> levels, int16_t level_of_a_value, int64_t present) {
    const Value null;
    for (size_t row = levels.size(); row-- > 0;) {
      const bool has_value = levels[row] == level_of_a_value;
      present -= has_value ? 1 : 0;
      const std::array<const Value*, 2> choices = {&null, &values_[present]};
      values_[row] = *choices[has_value ? 1 : 0];
    }
  }

  // Into the first of `values_`. False if some text is not UTF-8.
  bool Convert(std::span<const Stored> stored) {
    for (size_t i = 0; i < stored.size(); ++i) {
      if constexpr (kIsText) {
        const std::string_view text(stored[i]);
        values_[i] = ValueOfText(text, padded_[i]);
        if (values_[i].type() == Value::Type::kText && !IsUtf8(text)) return false;
      } else if constexpr (std::is_integral_v<Stored>) {
        values_[i] = Value::Integer(stored[i]);
      } else {
        values_[i] = std::is_same_v<Stored, float> ? Value::Float(static_cast<float>(stored[i]))
                                                   : Value::Double(stored[i]);
      }
    }
    return true;
  }

  // A short word is copied, since nothing need follow it in its page.
  static Value ValueOfText(std::string_view text, std::array<char, kWordSize>& padded) {
    if (!IsWord(text)) return Value::Text(text);
    if (text.size() >= kWordSize) return Value::Word(text);
    return Value::Word({padded.data(), text.copy(padded.data(), kWordSize)});
  }

  const ParquetSource& source_;
  const int leaf_;
  size_t next_group_ = 0;
  int64_t rows_left_ = 0;  // In the present one.
  std::shared_ptr<parquet::TypedColumnReader<Physical>> pages_;
  std::array<Value, kAtOnce> values_;
  std::array<std::array<char, kWordSize>, kIsText ? kAtOnce : 0> padded_{};
};

}  // namespace

std::unique_ptr<FlatColumn> FlatColumn::For(const parquet::arrow::SchemaField& field,
                                            const ParquetSource& source) {
  if (!field.is_leaf()) return nullptr;
  const parquet::ColumnDescriptor& column = *source.metadata->schema()->Column(field.column_index);
  const auto make = [&]<typename Physical>(Physical /*tag*/) -> std::unique_ptr<FlatColumn> {
    if (column.max_repetition_level() > 0 || column.physical_type() != Physical::type_num)
      return nullptr;
    return std::make_unique<TypedFlatColumn<Physical>>(source, field.column_index);
  };
  const arrow::DataType* type = field.field->type().get();
  if (type->id() == arrow::Type::DICTIONARY)
    type = static_cast<const arrow::DictionaryType*>(type)->value_type().get();
  switch (type->id()) {
    case arrow::Type::STRING:
    case arrow::Type::LARGE_STRING: return make(parquet::ByteArrayType());
    case arrow::Type::INT32: return make(parquet::Int32Type());
    case arrow::Type::INT64: return make(parquet::Int64Type());
    case arrow::Type::FLOAT: return make(parquet::FloatType());
    case arrow::Type::DOUBLE: return make(parquet::DoubleType());
    default: return nullptr;
  }
}

}  // namespace shoal

// A column that Arrow has read keeps its type. Any other gets the one that its values show in the
// first row group.
#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include <algorithm>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/values/value_arena.h"
#include "lib/data/values/value_reader.h"
#include "serve/results/prediction_writer.h"
#include "serve/results/sink_stream.h"

namespace shoal {
namespace {

using ArrowType = std::shared_ptr<arrow::DataType>;

// Whether a column of this type holds the value exactly. Text holds any single one, as it is
// spelled.
bool Holds(const arrow::DataType& type, const Value& value) {
  constexpr int64_t kLargestExact = int64_t{1} << 53;
  if (value.is_null()) return true;
  const Value::Type kind = value.type();
  switch (type.id()) {
    case arrow::Type::BOOL: return kind == Value::Type::kTruth;
    case arrow::Type::INT64: return kind == Value::Type::kInteger;
    case arrow::Type::FLOAT: return kind == Value::Type::kFloat;
    case arrow::Type::DOUBLE:
      return kind == Value::Type::kFloat || kind == Value::Type::kDouble ||
             (kind == Value::Type::kInteger && -kLargestExact <= value.integer() &&
              value.integer() <= kLargestExact);
    case arrow::Type::STRING: return value.is_single();
    case arrow::Type::LIST:
      return kind == Value::Type::kList &&
             std::ranges::all_of(value.items(), [&](const Value& item) {
               return Holds(*type.field(0)->type(), item);
             });
    case arrow::Type::MAP: {
      const auto& map = static_cast<const arrow::MapType&>(type);
      for (size_t i = 0; kind == Value::Type::kMap && i < value.items().size(); i += 2) {
        if (value.items()[i].is_null() || !Holds(*map.key_type(), value.items()[i]) ||
            !Holds(*map.item_type(), value.items()[i + 1]))
          return false;
      }
      return kind == Value::Type::kMap;
    }
    default: return false;
  }
}

// Whether values of it lose nothing on their way through a Value.
bool IsPlain(const arrow::DataType& type) {
  const arrow::Type::type id = type.id();
  if (arrow::is_list(id)) return IsPlain(*type.field(0)->type());
  return id == arrow::Type::NA || id == arrow::Type::BOOL || arrow::is_numeric(id) ||
         arrow::is_string(id);
}

// The narrowest type that holds them all, or else text.
ArrowType TypeToHold(std::span<const Value> values) {
  if (std::ranges::all_of(values, &Value::is_null)) return arrow::utf8();
  for (const ArrowType& single :
       {arrow::boolean(), arrow::int64(), arrow::float32(), arrow::float64(), arrow::utf8()}) {
    for (const ArrowType& type : {single, arrow::list(single), arrow::map(arrow::utf8(), single)}) {
      if (std::ranges::all_of(values, [&](const Value& value) { return Holds(*type, value); }))
        return type;
    }
  }
  return arrow::utf8();
}

// The builder's type must hold the value.
arrow::Status AppendToBuilder(const Value& value, arrow::ArrayBuilder& builder,
                              arrow::Type::type id) {
  if (value.is_null()) return builder.AppendNull();
  switch (id) {
    case arrow::Type::BOOL:
      return static_cast<arrow::BooleanBuilder&>(builder).Append(value.text() == "true");
    case arrow::Type::INT64:
      return static_cast<arrow::Int64Builder&>(builder).Append(value.integer());
    case arrow::Type::FLOAT:
      return static_cast<arrow::FloatBuilder&>(builder).Append(static_cast<float>(value.real()));
    case arrow::Type::DOUBLE:
      return static_cast<arrow::DoubleBuilder&>(builder).Append(
          value.type() == Value::Type::kInteger ? static_cast<double>(value.integer())
                                                : value.real());
    case arrow::Type::STRING:
      return static_cast<arrow::StringBuilder&>(builder).Append(TextOf(value));
    default: break;
  }
  std::vector<arrow::ArrayBuilder*> parts;  // The items take turns among them.
  if (id == arrow::Type::LIST) {
    auto& list = static_cast<arrow::ListBuilder&>(builder);
    ARROW_RETURN_NOT_OK(list.Append());
    parts = {list.value_builder()};
  } else {
    auto& map = static_cast<arrow::MapBuilder&>(builder);
    ARROW_RETURN_NOT_OK(map.Append());
    parts = {map.key_builder(), map.item_builder()};
  }
  for (size_t i = 0; i < value.items().size(); ++i) {
    arrow::ArrayBuilder& part = *parts[i % parts.size()];
    ARROW_RETURN_NOT_OK(AppendToBuilder(value.items()[i], part, part.type()->id()));
  }
  return {};
}

arrow::Result<std::shared_ptr<arrow::Array>> ArrayOf(std::span<const Value> values,
                                                     const ArrowType& type) {
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(type));
  for (const Value& value : values)
    ARROW_RETURN_NOT_OK(AppendToBuilder(value, *builder, type->id()));
  return builder->Finish();
}

class ParquetWriter final : public PredictionWriter {
 public:
  explicit ParquetWriter(PredictionTable table)
      : PredictionWriter(std::move(table)), types_(table_.names.size()) {
    for (size_t k = table_.kept; const PredictionColumn& column : table_.predictions)
      types_[k++] = column.classes.empty() ? arrow::float32() : arrow::utf8();
  }

  ~ParquetWriter() override { stream_->Abandon(); }

  absl::Status Finish() override {
    SHOAL_RETURN_IF_ERROR(WriteGroup());
    return Check(writer_->Close());
  }

 private:
  static constexpr size_t kCellsInGroup = 1 << 19;
  static constexpr size_t kBytesInGroup = 64 << 20;

  struct Piece {
    std::string path;
    std::vector<Predictor::Kept> columns;
  };

  absl::Status Write(const Columns& columns, const std::string& path) override {
    Piece& piece = pieces_.emplace_back(path);
    for (const Predictor::Kept* column : columns) {
      Predictor::Kept& copy = piece.columns.emplace_back(*column);
      for (Value& value : copy.values) value = arena_.Copy(value);
      cells_ += copy.values.size();
    }
    return cells_ < kCellsInGroup && arena_.bytes() < kBytesInGroup ? absl::OkStatus()
                                                                    : WriteGroup();
  }

  absl::Status WriteGroup() {
    arrow::FieldVector fields;
    std::vector<std::shared_ptr<arrow::ChunkedArray>> columns;
    for (size_t column = 0; column < types_.size(); ++column) {
      if (!types_[column]) types_[column] = ChooseType(column);
      fields.push_back(arrow::field(table_.names[column], types_[column]));
      arrow::ArrayVector arrays;
      for (const Piece& piece : pieces_) SHOAL_RETURN_IF_ERROR(AddArrays(piece, column, arrays));
      columns.push_back(std::make_shared<arrow::ChunkedArray>(arrays, types_[column]));
    }
    const auto table = arrow::Table::Make(arrow::schema(fields), columns);
    if (!writer_) SHOAL_RETURN_IF_ERROR(Open(*table->schema()));
    pieces_.clear();
    arena_.Clear();
    cells_ = 0;
    return table->num_rows() == 0 ? absl::OkStatus()
                                  : Check(writer_->WriteTable(*table, table->num_rows()));
  }

  ArrowType ChooseType(size_t column) const {
    ArrowType shared;
    bool all_share_it = true;
    std::vector<Value> values;
    for (const Piece& piece : pieces_) {
      const Predictor::Kept& kept = piece.columns[column];
      values.insert(values.end(), kept.values.begin(), kept.values.end());
      if (std::ranges::all_of(kept.values, &Value::is_null) && kept.arrays.empty()) continue;
      if (!shared && !kept.arrays.empty()) shared = kept.arrays[0]->type();
      all_share_it = all_share_it && !kept.arrays.empty() && kept.arrays[0]->type()->Equals(shared);
    }
    return shared && all_share_it ? shared : TypeToHold(values);
  }

  absl::Status AddArrays(const Piece& piece, size_t column, arrow::ArrayVector& arrays) const {
    const Predictor::Kept& kept = piece.columns[column];
    if (!kept.arrays.empty() && kept.arrays[0]->type()->Equals(types_[column])) {
      arrays.insert(arrays.end(), kept.arrays.begin(), kept.arrays.end());
      return absl::OkStatus();
    }
    if (!kept.arrays.empty() && !kept.values.empty() && !IsPlain(*kept.arrays[0]->type())) {
      return Invalid(
          "%s, column %s: has the type %s, which other files do not; predict for each kind apart",
          piece.path, Quoted(table_.names[column]), kept.arrays[0]->type()->ToString());
    }
    for (const Value& value : kept.values) {
      SHOAL_RETURN_IF_ERROR(CheckExact(value, column, piece.path));
      if (Holds(*types_[column], value)) continue;
      return Invalid(
          "%s, column %s: %s is not of the type %s, which others have; use --format jsonl",
          piece.path, Quoted(table_.names[column]), Quoted(TextOf(value)),
          types_[column]->ToString());
    }
    return Check(ArrayOf(kept.values, types_[column]).Value(&arrays.emplace_back()));
  }

  absl::Status Open(const arrow::Schema& schema) {
    const auto properties =
        parquet::WriterProperties::Builder().compression(arrow::Compression::SNAPPY)->build();
    const auto arrow_properties = parquet::ArrowWriterProperties::Builder().store_schema()->build();
    return Check(parquet::arrow::FileWriter::Open(schema, arrow::default_memory_pool(), stream_,
                                                  properties, arrow_properties)
                     .Value(&writer_));
  }

  absl::Status Check(const arrow::Status& status) const {
    if (status.ok() || !stream_->error().ok()) return stream_->error();
    return Invalid("cannot write Parquet: %s; use --format jsonl", Printable(status.message()));
  }

  const std::shared_ptr<SinkStream> stream_ = std::make_shared<SinkStream>(table_.sink);
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  std::vector<ArrowType> types_;  // By column, and null until it is chosen.
  std::vector<Piece> pieces_;     // Of the row group that is being gathered.
  ValueArena arena_;
  size_t cells_ = 0;
};

}  // namespace

absl::StatusOr<std::unique_ptr<PredictionWriter>> NewParquetWriter(PredictionTable table) {
  return std::make_unique<ParquetWriter>(std::move(table));
}

}  // namespace shoal

#include "lib/data/formats/arrow/arrow_reader.h"

#include <arrow/array/builder_base.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/device.h>

#include <set>

#include "lib/base/encoding.h"
#include "lib/base/text.h"
#include "lib/data/formats/arrow/arrow_values.h"
#include "lib/data/formats/formats.h"
#include "lib/data/formats/partitions.h"
#include "lib/io/codecs.h"

namespace shoal {
namespace {

struct OfferedColumn {
  std::string name;
  std::vector<int> path;       // Empty for one that a folder gives.
  bool only_if_named = false;  // A reader of every column gets its values another way.
};

bool IsSparkVector(const arrow::DataType& type) {
  return std::ranges::equal(type.fields(), std::array{"type", "size", "indices", "values"}, {},
                            [](const auto& field) { return field->name(); });
}

// It shares no memory with `array`. A dictionary's values take the place of their codes.
arrow::Result<std::shared_ptr<arrow::Array>> CopyOf(const std::shared_ptr<arrow::Array>& array) {
  if (array->type_id() != arrow::Type::DICTIONARY) {
    ARROW_ASSIGN_OR_RAISE(const auto compact, arrow::Concatenate({array}));
    return compact->CopyTo(arrow::default_cpu_memory_manager());
  }
  const auto& coded = static_cast<const arrow::DictionaryArray&>(*array);
  const arrow::ArraySpan values(*coded.dictionary()->data());
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(coded.dictionary()->type()));
  for (int64_t row = 0; row < coded.length(); ++row) {
    ARROW_RETURN_NOT_OK(coded.IsNull(row)
                            ? builder->AppendNull()
                            : builder->AppendArraySlice(values, coded.GetValueIndex(row), 1));
  }
  return builder->Finish();
}

// The field b of a struct a is the column a.b, and a itself is a map.
void OfferColumns(const arrow::Field& field, const OfferedColumn& column,
                  std::vector<OfferedColumn>& offered) {
  const arrow::DataType& type = *field.type();
  const bool is_struct = type.id() == arrow::Type::STRUCT;
  const bool is_one_thing = !is_struct || IsSparkVector(type);
  offered.push_back({column.name, column.path, column.only_if_named || !is_one_thing});
  for (int i = 0; is_struct && i < type.num_fields(); ++i) {
    OfferedColumn child{column.name + "." + type.field(i)->name(), column.path, is_one_thing};
    child.path.push_back(i);
    OfferColumns(*type.field(i), child, offered);
  }
}

}  // namespace

ArrowReader::ArrowReader(FileReader& file, const ReadRequest& request, const char* format)
    : ColumnReader(request.path, "row"),
      file_(std::make_shared<ArrowFile>(file)),
      rules_(request.features.rules()),
      largest_expansion_(kFreeExpansion + kLargestExpansion * file.info().size),
      format_(format) {
  dialect_.set_decimal_mark(request.DeclaredMark());
}

template <typename Call>
absl::Status ArrowReader::Guarded(Call call) const {
  try {
    return call();
  } catch (const std::bad_alloc&) {
    return CheckExpansion(HUGE_VAL);
  } catch (const std::exception& error) {
    return Check(arrow::Status::Invalid(error.what()));
  }
}

absl::Status ArrowReader::Open(const ReadRequest& request) {
  return Guarded([&]() -> absl::Status {
    std::shared_ptr<arrow::Schema> schema;
    SHOAL_RETURN_IF_ERROR(Check(OpenFile().Value(&schema)));
    SHOAL_ASSIGN_OR_RETURN(const std::vector<FieldPath> fields, ChooseColumns(*schema, request));
    return Select(fields);
  });
}

absl::StatusOr<std::vector<ArrowReader::FieldPath>> ArrowReader::ChooseColumns(
    const arrow::Schema& schema, const ReadRequest& request) {
  std::vector<OfferedColumn> offered;
  for (int i = 0; i < schema.num_fields(); ++i) {
    const std::string& name = schema.field(i)->name();
    has_objects_ = has_objects_ && name.find('.') == std::string::npos;
    OfferColumns(*schema.field(i), {name, {i}}, offered);
  }
  if (offered.size() > kMostColumns)
    return Invalid("%s has more than %s columns", path_, WithCommas(kMostColumns));
  Partitions partitions = PartitionsIn(path_);
  for (const OfferedColumn& column : offered) partitions.erase(column.name);
  for (const auto& [name, value] : partitions) offered.push_back({name});

  pb::Dialect all;
  for (const OfferedColumn& column : offered)
    all.add_columns(std::string(TrimmedText(TextOfBytes(column.name))));
  const ColumnFinder finder(all);
  std::set<int> chosen;
  for (const std::string& wanted : request.Columns()) {
    if (!finder.Has(wanted) && request.features.IsOptional(wanted, request.labels)) continue;
    const absl::StatusOr<int> found = finder.Find(wanted);
    if (!found.ok()) return Within(path_, found.status());
    chosen.insert(*found);
  }
  std::vector<FieldPath> fields;
  for (int i = 0; i < all.columns_size(); ++i) {
    const auto& [name, path, only_if_named] = offered[i];
    const auto is_within = [&](int other) { return name.starts_with(offered[other].name + "."); };
    if (!chosen.contains(i) &&
        (!request.everything || only_if_named || std::ranges::any_of(chosen, is_within)))
      continue;
    // A column that is kept is wanted as an array too.
    const auto is_kept = [&](const std::string& also) {
      return finder.Find(also).value_or(-1) == i;
    };
    const bool may_be_flat = path.size() == 1 && std::ranges::none_of(request.also, is_kept);
    flat_.push_back(may_be_flat ? ReadFlat(path[0]) : nullptr);
    if (path.empty()) {
      constants_[dialect_.columns_size()] = partitions.at(name);
    } else if (!flat_.back()) {
      columns_[name] = dialect_.columns_size();
      types_[dialect_.columns_size()] = arrow::FieldPath(path).Get(schema).ValueOrDie()->type();
      fields.push_back(path);
    }
    dialect_.add_columns(all.columns(i));
  }
  return fields;
}

absl::Status ArrowReader::Fill(size_t most) {
  while (next_row_ == rows_ && !ended_)
    SHOAL_RETURN_IF_ERROR(Guarded([&] { return TakeNextBatch(); }));
  const size_t width = dialect_.columns_size();
  size_t count = std::min({most, RecordsPerBatch(width), static_cast<size_t>(rows_ - next_row_)});
  if (count == 0) return absl::OkStatus();
  SHOAL_RETURN_IF_ERROR(Guarded([&] { return LimitToFlatValues(count); }));
  arena_.Clear();
  cells_.resize(std::max(cells_.size(), width * count));
  batch_.columns.clear();
  for (size_t column = 0; column < width; ++column) {
    if (flat_[column]) {
      batch_.columns.emplace_back(flat_[column]->ready().data(), 1);
      flat_[column]->Skip(count);
      continue;
    }
    const std::span<Value> cells(&cells_[column * count], count);
    const auto array = arrays_.find(static_cast<int>(column));
    if (array != arrays_.end()) {
      ConvertArrowValues(*array->second, next_row_, cells, rules_, arena_);
    } else {
      cells[0] = Value::Text(constants_[static_cast<int>(column)]);
    }
    batch_.columns.emplace_back(cells.data(), array != arrays_.end() ? 1 : 0);
  }
  for (; batch_.size() < count; ++next_row_) batch_.positions.push_back({.line = ++position_.line});
  return absl::OkStatus();
}

absl::Status ArrowReader::LimitToFlatValues(size_t& count) {
  for (const std::unique_ptr<FlatColumn>& column : flat_) {
    if (!column) continue;
    if (column->ready().empty()) SHOAL_RETURN_IF_ERROR(Check(column->ReadMore()));
    count = std::min(count, column->ready().size());
  }
  return absl::OkStatus();
}

std::shared_ptr<arrow::Array> ArrowReader::ArrowColumn(int column) const {
  if (!types_.contains(column)) return nullptr;
  if (!arrays_.contains(column))
    return arrow::MakeEmptyArray(types_.at(column)).Map(CopyOf).ValueOr(nullptr);
  // A copy, since the reader's own memory goes when the reader does.
  const auto rows = static_cast<int64_t>(batch_.size());
  const auto slice = arrays_.at(column)->Slice(next_row_ - rows, rows);
  return CopyOf(slice).ValueOr(nullptr);
}

absl::Status ArrowReader::TakeNextBatch() {
  arrays_.clear();
  rows_ = next_row_ = 0;
  std::shared_ptr<arrow::RecordBatch> batch;
  SHOAL_RETURN_IF_ERROR(Check(ReadBatch().Value(&batch)));
  ended_ = batch == nullptr;
  if (ended_) return absl::OkStatus();
  SHOAL_RETURN_IF_ERROR(Check(batch->Validate()));
  SHOAL_RETURN_IF_ERROR(
      CheckExpansion(static_cast<double>(position_.line) + static_cast<double>(batch->num_rows())));
  for (int i = 0; i < batch->num_columns(); ++i) {
    SHOAL_RETURN_IF_ERROR(Check(batch->column(i)->ValidateFull()));
    SHOAL_RETURN_IF_ERROR(Check(Take(batch->column_name(i), batch->column(i))));
  }
  rows_ = batch->num_rows();
  return absl::OkStatus();
}

arrow::Status ArrowReader::Take(const std::string& name,
                                const std::shared_ptr<arrow::Array>& array) {
  if (columns_.contains(name)) arrays_[columns_.at(name)] = array;
  if (array->type_id() != arrow::Type::STRUCT) return {};
  ARROW_ASSIGN_OR_RAISE(const auto fields,
                        static_cast<const arrow::StructArray&>(*array).Flatten(&memory_));
  for (int i = 0; i < array->num_fields(); ++i)
    ARROW_RETURN_NOT_OK(Take(name + "." + array->type()->field(i)->name(), fields[i]));
  return {};
}

absl::Status ArrowReader::Check(const arrow::Status& status) const {
  if (status.ok() || !file_->error().ok()) return file_->error();
  if (status.IsOutOfMemory()) return CheckExpansion(HUGE_VAL);
  const std::string& message = status.message();
  return Invalid("%s: the %s file is damaged or cut short: %s", path_, format_,
                 Printable(message.substr(0, message.find('\n'))));
}

absl::Status ArrowReader::CheckExpansion(double size) const {
  if (size <= static_cast<double>(largest_expansion_)) return absl::OkStatus();
  return Invalid("%s expands more than %d times; is it really data?", path_, kLargestExpansion);
}

OpenedReader OpenWithArrow(FileReader& file, const ReadRequest& request,
                           pb::DataSpec::Format format) {
  auto reader = format == pb::DataSpec::parquet   ? NewParquetReader(file, request)
                : format == pb::DataSpec::feather ? NewFeatherReader(file, request)
                                                  : NewOrcReader(file, request);
  SHOAL_RETURN_IF_ERROR(reader->Open(request));
  return reader;
}

}  // namespace shoal

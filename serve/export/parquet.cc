// A Parquet file for each table of ids, with a line for each row: its id, its key, and each
// variable as a list of a fixed size. So a file has vectors of one kind, as an index of them needs.
#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/table.h>
#include <parquet/arrow/writer.h>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "serve/export/file_names.h"
#include "serve/export/writers.h"
#include "serve/results/sink_stream.h"
#include "serve/row_ids.h"
#include "serve/scorer.h"
#include "serve/sorted_rows.h"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

// Writes one file of such lines.
class VectorFile {
 public:
  struct Variable {
    std::string name;
    size_t size;
  };

  VectorFile(const ByteSink& sink, const std::vector<Variable>& variables, bool has_keys)
      : stream_(std::make_shared<SinkStream>(sink)), has_keys_(has_keys) {
    arrow::FieldVector fields = {arrow::field("id", arrow::utf8())};
    if (has_keys) fields.push_back(arrow::field("key", arrow::int64()));
    for (const auto& [name, size] : variables) {
      fields.push_back(
          arrow::field(name, arrow::fixed_size_list(arrow::float32(), static_cast<int>(size))));
      columns_.push_back({size});
    }
    schema_ = arrow::schema(fields);
  }
  VectorFile(const VectorFile&) = delete;
  ~VectorFile() { stream_->Abandon(); }

  // `values` are those of all variables, end to end.
  absl::Status Add(std::optional<std::string_view> id, int64_t key, const float* values) {
    constexpr int64_t kBytesInGroup = 32 << 20;
    SHOAL_RETURN_IF_ERROR(Check(id ? ids_.Append(*id) : ids_.AppendNull()));
    keys_.push_back(key);
    for (auto& [size, all] : columns_) {
      all.insert(all.end(), values, values + size);
      values += size;
      bytes_ += static_cast<int64_t>(size * sizeof(float));
    }
    return bytes_ + ids_.value_data_length() < kBytesInGroup ? absl::OkStatus() : WriteGroup();
  }

  absl::Status Finish() {
    SHOAL_RETURN_IF_ERROR(WriteGroup());
    return Check(writer_->Close());
  }

 private:
  struct Gathered {
    size_t size;
    std::vector<float> values;
  };

  absl::Status WriteGroup() {
    const int64_t rows = std::ssize(keys_);
    if (!writer_) {
      const auto properties = parquet::WriterProperties::Builder().disable_dictionary()->build();
      SHOAL_RETURN_IF_ERROR(
          Check(parquet::arrow::FileWriter::Open(
                    *schema_, arrow::default_memory_pool(), stream_, properties,
                    parquet::ArrowWriterProperties::Builder().store_schema()->build())
                    .Value(&writer_)));
    }
    if (rows == 0) return absl::OkStatus();
    arrow::ArrayVector arrays(1);
    SHOAL_RETURN_IF_ERROR(Check(ids_.Finish(arrays.data())));
    if (has_keys_) {
      arrays.push_back(std::make_shared<arrow::Int64Array>(rows, arrow::Buffer::Wrap(keys_)));
    }
    for (const auto& [size, values] : columns_) {
      arrays.push_back(std::make_shared<arrow::FixedSizeListArray>(
          schema_->field(static_cast<int>(arrays.size()))->type(), rows,
          std::make_shared<arrow::FloatArray>(values.size(), arrow::Buffer::Wrap(values))));
    }
    SHOAL_RETURN_IF_ERROR(Check(writer_->WriteTable(*arrow::Table::Make(schema_, arrays), rows)));
    keys_.clear();
    for (Gathered& column : columns_) column.values.clear();
    bytes_ = 0;
    return absl::OkStatus();
  }

  absl::Status Check(const arrow::Status& status) const {
    if (status.ok() || !stream_->error().ok()) return stream_->error();
    return Invalid("cannot write Parquet: %s", Printable(status.message()));
  }

  const std::shared_ptr<SinkStream> stream_;
  const bool has_keys_;
  std::shared_ptr<arrow::Schema> schema_;
  std::unique_ptr<parquet::arrow::FileWriter> writer_;
  // Of the row group that is being gathered.
  arrow::StringBuilder ids_;
  std::vector<int64_t> keys_;
  std::vector<Gathered> columns_;
  int64_t bytes_ = 0;
};

absl::Status WriteVectors(const pb::TableLayout& layout, const SortedRows<int64_t>& rows,
                          const RowIds& ids, const ByteSink& sink) {
  std::vector<VectorFile::Variable> variables;
  for (const pb::Variable& variable : layout.variables())
    variables.push_back({variable.name(), SizeOf(variable)});
  VectorFile writer(sink, variables, /*has_keys=*/true);
  for (const auto& [key, values] : rows) {
    const std::optional<RowIds::Origin> origin = ids.Of(key);
    SHOAL_RETURN_IF_ERROR(
        writer.Add(origin ? std::optional(origin->id) : std::nullopt, key, values));
  }
  return writer.Finish();
}

absl::Status WriteTable(const SavedModel& model, int index, const RowIds& ids, NewFolder& folder,
                        FileNames& names, Json& described) {
  const pb::TableLayout& layout = model.layout().tables(index);
  // By the table of ids, which is empty for the rows whose ids are unknown.
  std::map<std::string_view, SortedRows<int64_t>> groups;
  for (const auto& row : SortRows<int64_t>(model, index))
    groups[ids.Of(row.first).value_or(RowIds::Origin()).table].push_back(row);

  for (const auto& [table, rows] : groups) {
    const std::string own = table.empty() ? "unknown" : std::string(table);
    const std::string file =
        names.For(IsUsersModel(model.spec()) ? layout.name() + "/" + own : own, ".parquet");
    described.push_back({{"table", table.empty() ? Json() : Json(own)},
                         {"storedIn", layout.name()},
                         {"rows", rows.size()},
                         {"file", file}});
    SHOAL_RETURN_IF_ERROR(folder.Stream(
        file, std::bind_front(WriteVectors, std::cref(layout), std::cref(rows), std::cref(ids))));
  }
  return absl::OkStatus();
}

// What the candidate's tower makes of each, which is what a query's vector is compared with.
absl::Status WriteCandidates(const SavedModel& model, const ModelFactory& make_model,
                             const ByteSink& sink) {
  SHOAL_ASSIGN_OR_RETURN(Scorer scorer, Scorer::Create(model, make_model));
  Records records = Transformer(Features(model.spec()), model.statistics()).NewRecords();
  const Catalog& catalog = *model.catalog();
  std::optional<VectorFile> writer;
  for (size_t first = 0; first < catalog.size(); first += Scorer::kBatchSize) {
    catalog.Fill(first, Scorer::kBatchSize, records);
    std::vector<float> vectors;
    SHOAL_ASSIGN_OR_RETURN(const size_t dim, scorer.EmbedCandidates(records.batch(), vectors));
    if (!writer) writer.emplace(sink, std::vector<VectorFile::Variable>{{"vector", dim}}, false);
    for (size_t i = 0; i < records.size(); ++i)
      SHOAL_RETURN_IF_ERROR(writer->Add(catalog.NameOf(first + i), 0, &vectors[i * dim]));
  }
  return writer.value().Finish();
}

}  // namespace

absl::Status WriteParquet(const SavedModel& model, const ExportOptions& options, NewFolder& folder,
                          Json& description) {
  if (!model.spec().has_data())
    return Invalid("a job without spec.data has keys and no ids; use --format safetensors or text");
  if (model.config().tables() == 0)
    return Invalid("the model has no table of ids; use --format safetensors or text");
  RowIds ids(model);
  SHOAL_RETURN_IF_ERROR(ids.Find(AnyFileSystem(), options.id_files, options.stop));
  ids.LogUnknown();
  FileNames names;
  if (model.catalog() && model.catalog()->size() > 0) {
    const std::string file = description["candidates"] = names.For("candidates", ".parquet");
    SHOAL_RETURN_IF_ERROR(folder.Stream(file, [&](const ByteSink& sink) {
      return WriteCandidates(model, options.make_model, sink);
    }));
  }
  Json& described = description["tables"] = Json::array();
  for (int table = 0; table < model.config().tables(); ++table)
    SHOAL_RETURN_IF_ERROR(WriteTable(model, table, ids, folder, names, described));
  return absl::OkStatus();
}

}  // namespace shoal

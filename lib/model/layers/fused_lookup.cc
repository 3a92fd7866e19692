#include "lib/model/layers/fused_lookup.h"

#include <algorithm>

namespace shoal {
namespace {

bool HasLists(const Pass& pass) { return !pass.batch.ids.ends.empty(); }

}  // namespace

FusedLookup::FusedLookup(Graph& graph, const ModelSettings& settings, const Tables::Table& table,
                         Options options)
    : Layer(OneEach(Columns::Kind::kOutput, settings.objective.outputs)),
      kernels_(graph.kernels()),
      table_(table),
      features_(settings.id_features),
      numerics_(settings.numerics),
      is_sparse_format_(settings.sparse_format),
      fuses_pairs_(options.has_pairs && output.width == 1),
      pooling_(table.dim, table.width(), fuses_pairs_ && is_sparse_format_),
      pairs_(table.dim) {
  if (options.has_pairs && !fuses_pairs_) products.emplace(Units(table.dim));
  if (!options.has_inputs) return;
  Axis axis = OneEach(Columns::Kind::kId, features_);
  for (Columns& columns : axis) columns.width = table.dim;
  std::ranges::copy(OneEach(Columns::Kind::kNumber, numerics_), std::back_inserter(axis));
  inputs.emplace(std::move(axis));
  inputs->learnt_columns -= numerics_;
  inputs->maker_is_done_with_values = true;
}

void FusedLookup::Forward(const Pass& pass) {
  const size_t records = pass.records();
  const std::span<float> scores = output.Begin(records);
  std::ranges::fill(scores, 0);
  if (HasLists(pass))
    pooling_.Forward(pass.batch.ids, pass.weights.rows_used[0], pass.weights.tables[0]);
  if (fuses_pairs_) embedding_sums_.resize(records * table_.dim);
  float* const concatenated = inputs ? inputs->Begin(records).data() : nullptr;
  kernels_.gather(LookupsOf(pass, concatenated), scores.data());
  for (size_t record = 0; inputs && record < records; ++record) {
    std::ranges::copy(pass.batch.numerics.subspan(record * numerics_, numerics_),
                      concatenated + (record + 1) * inputs->width - numerics_);
  }
  if (products) pairs_.Forward(PairTermsOf(pass), products->Begin(records));
}

void FusedLookup::Backward(const Pass& pass, Parameters& gradient) {
  if (features_ == 0) return;
  if (HasLists(pass)) pooled_gradient_.assign(pooling_.pooled().size(), 0);
  float* const looked_up = (HasLists(pass) ? pooled_gradient_ : gradient.tables[0]).data();
  kernels_.scatter(LookupsOf(pass, inputs ? inputs->gradient().data() : nullptr),
                   output.gradient().data(), looked_up);
  if (products) {
    pairs_.Backward(PairTermsOf(pass), products->gradient(),
                    is_sparse_format_ ? gradient.tables[0].data() : looked_up);
  }
  if (HasLists(pass)) {
    pooling_.Backward(pass.batch.ids, pass.weights.rows_used[0], pass.weights.tables[0],
                      pooled_gradient_, gradient.tables[0]);
  }
}

Lookups FusedLookup::LookupsOf(const Pass& pass, float* concatenated) {
  const Parameters& weights = pass.weights;
  return {.records = pass.records(),
          .features = features_,
          .dim = table_.dim,
          .outputs = table_.first_order,
          .positions = HasLists(pass) ? pooling_.positions().data() : weights.rows_used[0].data(),
          .rows = (HasLists(pass) ? pooling_.pooled() : weights.tables[0]).data(),
          .sums = fuses_pairs_ ? embedding_sums_.data() : nullptr,
          .concatenated = concatenated,
          .concatenated_stride = inputs ? inputs->width : 0};
}

PairProducts::Terms FusedLookup::PairTermsOf(const Pass& pass) const {
  if (HasLists(pass) && !is_sparse_format_)
    return {.rows = pooling_.pooled(), .width = table_.width(), .features = features_};
  return {pass.weights.tables[0], table_.width(),      pass.weights.rows_used[0],
          pass.batch.ids.weights, pass.batch.ids.ends, features_};
}

OnnxWriter::Value FusedLookup::Export(OnnxWriter& onnx) {
  std::vector<OnnxWriter::Value> terms;
  std::vector<OnnxWriter::Value> parts;
  if (features_ > 0 && table_.first_order > 0)
    terms.push_back(onnx.Sum(onnx.LookUp("ids/weights").by_feature, 1));
  if (features_ > 0 && table_.dim > 0) {
    const OnnxWriter::Rows rows = onnx.LookUp("ids/embeddings");
    if (fuses_pairs_) terms.push_back(onnx.Unsqueeze(onnx.Sum(ExportProducts(onnx, rows), 1), 1));
    if (products) products->onnx = ExportProducts(onnx, rows);
    if (inputs) parts.push_back(onnx.Op("Flatten", {rows.by_feature}));
  }
  if (inputs && numerics_ > 0) parts.push_back(onnx.Numbers());
  if (inputs) inputs->onnx = onnx.Concat(parts, 1);
  return terms.empty() ? "" : onnx.Op("Sum", terms);
}

OnnxWriter::Value FusedLookup::ExportProducts(OnnxWriter& onnx,
                                              const OnnxWriter::Rows& rows) const {
  const auto squared = [&](const OnnxWriter::Value& value) {
    return onnx.Op("Mul", {value, value});
  };
  OnnxWriter::Value squares =
      onnx.Sum(is_sparse_format_ ? onnx.Sum(squared(rows.by_key), 2) : squared(rows.by_feature), 1);
  if (!rows.by_absent_key.empty())
    squares = onnx.Op("Add", {squares, onnx.Sum(squared(rows.by_absent_key), 1)});
  return PairProducts::Export(onnx, rows.by_feature, squares);
}

}  // namespace shoal

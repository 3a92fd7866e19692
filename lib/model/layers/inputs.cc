#include "lib/model/layers/inputs.h"

#include <utility>
#include "lib/model/layers/arrays.h"

namespace shoal {
namespace {

Axis AxisOf(const Tables& tables, const FeatureChoice& choice) {
  Axis axis;
  for (const int id : choice.ids) axis.push_back({Columns::Kind::kId, tables.Of(id).dim, id});
  for (const int number : choice.numbers) axis.push_back({Columns::Kind::kNumber, 1, number});
  return axis;
}

}  // namespace

Inputs::Inputs(Graph& graph, const Tables& tables, FeatureChoice choice)
    : Layer(AxisOf(tables, choice)),
      kernels_(graph.kernels()),
      tables_(tables),
      choice_(std::move(choice)) {
  output.learnt_columns -= choice_.numbers.size();
  output.maker_is_done_with_values = true;
}

void Inputs::Forward(const Pass& pass) {
  const std::span<float> all = output.Begin(pass.records());
  ArrayOf(all).setZero();
  float* out = all.data();
  const size_t numerics = pass.batch.numerics.size() / pass.records();
  for (size_t record = 0; record < pass.records(); ++record) {
    for (const int id : choice_.ids) {
      const float* const rows = pass.weights.tables[tables_.IndexOf(id)].data();
      const size_t dim = tables_.Of(id).dim;
      tables_.ForEachRow(pass.batch, record, id, [&](size_t row, float weight) {
        kernels_.add_scaled(rows + row, weight, dim, out);
      });
      out += dim;
    }
    for (const int number : choice_.numbers)
      *out++ = pass.batch.numerics[record * numerics + number];
  }
}

void Inputs::Backward(const Pass& pass, Parameters& gradient) {
  for (size_t record = 0; record < pass.records() && !choice_.ids.empty(); ++record) {
    const float* slopes = &output.gradient()[record * output.width];
    for (const int id : choice_.ids) {
      float* const rows = gradient.tables[tables_.IndexOf(id)].data();
      const Tables::Table& table = tables_.Of(id);
      if (!table.is_frozen) {
        tables_.ForEachRow(pass.batch, record, id, [&](size_t row, float weight) {
          kernels_.add_scaled(slopes, weight, table.dim, rows + row);
        });
      }
      slopes += table.dim;
    }
  }
}

OnnxWriter::Value Inputs::Export(OnnxWriter& onnx) {
  std::vector<OnnxWriter::Value> parts;
  for (auto first = choice_.ids.begin(); first != choice_.ids.end();) {
    const auto end = std::find_if(first, choice_.ids.end(), [&](int id) {
      return tables_.IndexOf(id) != tables_.IndexOf(*first);
    });
    const auto rows = onnx.LookUp(tables_.Of(*first).name + "/embeddings");
    parts.push_back(onnx.Op("Flatten", {onnx.Pick(rows.by_feature, {first, end})}));
    first = end;
  }
  if (!choice_.numbers.empty())
    parts.push_back(onnx.Pick(onnx.Numbers(), {choice_.numbers.begin(), choice_.numbers.end()}));
  return onnx.Concat(parts, 1);
}

template <typename Visit>
void FirstOrder::ForEachWeight(const Pass& pass, Visit visit) const {
  for (size_t record = 0; record < pass.records(); ++record) {
    for (int id = 0; std::cmp_less(id, tables_.features()); ++id) {
      tables_.ForEachRow(pass.batch, record, id, [&](size_t row, float weight) {
        for (size_t k = 0; k < output.width; ++k)
          visit(tables_.IndexOf(id), row + tables_.Of(id).dim + k, record * output.width + k,
                weight);
      });
    }
  }
}

void FirstOrder::Forward(const Pass& pass) {
  const std::span<float> scores = output.Begin(pass.records());
  ArrayOf(scores).setZero();
  ForEachWeight(pass, [&](int table, size_t place, size_t score, float weight) {
    scores[score] += weight * pass.weights.tables[table][place];
  });
}

void FirstOrder::Backward(const Pass& pass, Parameters& gradient) {
  ForEachWeight(pass, [&](int table, size_t place, size_t score, float weight) {
    gradient.tables[table][place] += weight * output.gradient()[score];
  });
}

OnnxWriter::Value FirstOrder::Export(OnnxWriter& onnx) {
  if (tables_.features() == 0) return "";
  std::vector<OnnxWriter::Value> sums;
  for (const Tables::Table& table : tables_.all())
    sums.push_back(onnx.Sum(onnx.LookUp(table.name + "/weights").by_feature, 1));
  return onnx.Op("Sum", sums);
}

}  // namespace shoal

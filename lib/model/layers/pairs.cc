#include "lib/model/layers/pairs.h"

#include <algorithm>
#include <utility>

namespace shoal {
namespace {

// Calls visit(record, offset of the row, weight) for each term.
template <typename Visit>
void ForEachTerm(const PairProducts::Terms& terms, size_t records, Visit visit) {
  for (size_t record = 0, term = 0; record < records && terms.features > 0; ++record) {
    const size_t features = (record + 1) * terms.features;
    for (; term < (terms.ends.empty() ? features : terms.ends[features - 1]); ++term) {
      visit(record, (terms.positions.empty() ? term : terms.positions[term]) * terms.width,
            terms.weights.empty() ? 1 : terms.weights[term]);
    }
  }
}

// Each embedding with each earlier one.
Axis PairsOf(const Axis& embeddings) {
  const auto feature = [&](size_t i) {
    return embeddings[i].kind == Columns::Kind::kId ? embeddings[i].first : -1;
  };
  Axis pairs;
  for (size_t i = 0; i < embeddings.size(); ++i) {
    for (size_t j = 0; j < i; ++j)
      pairs.push_back({Columns::Kind::kPairOfIds, 1, feature(i), feature(j)});
  }
  return pairs;
}

// [records, embeddings, dim].
OnnxWriter::Value Stacked(OnnxWriter& onnx, const Signal& input, size_t dim) {
  return onnx.Op("Reshape", {input.onnx, onnx.List({0, static_cast<int64_t>(input.width / dim),
                                                    static_cast<int64_t>(dim)})});
}

}  // namespace

void PairProducts::Forward(const Terms& terms, std::span<float> products) {
  sums_.assign(products.size(), 0);
  std::ranges::fill(products, 0);
  ForEachTerm(terms, products.size() / dim_, [&](size_t record, size_t row, float weight) {
    for (size_t i = 0; i < dim_; ++i) {
      const float value = weight * terms.rows[row + i];
      products[record * dim_ + i] += value * sums_[record * dim_ + i];
      sums_[record * dim_ + i] += value;
    }
  });
}

void PairProducts::Backward(const Terms& terms, std::span<const float> slopes,
                            float* row_gradients) const {
  ForEachTerm(terms, slopes.size() / dim_, [&](size_t record, size_t row, float weight) {
    for (size_t i = 0; i < dim_; ++i) {
      const float others = sums_[record * dim_ + i] - weight * terms.rows[row + i];
      row_gradients[row + i] += weight * slopes[record * dim_ + i] * others;
    }
  });
}

// The sum of all pairs' products is half of: the square of the sum, less the squares.
OnnxWriter::Value PairProducts::Export(OnnxWriter& onnx, const OnnxWriter::Value& embeddings,
                                       const OnnxWriter::Value& squares) {
  const auto sum = onnx.Sum(embeddings, 1);
  return onnx.Op("Mul", {onnx.Op("Sub", {onnx.Op("Mul", {sum, sum}), squares}), onnx.Scalar(0.5F)});
}

PairProducts::Terms Pairs::terms() const {
  return {.rows = input_.values(), .width = output.width, .features = input_.width / output.width};
}

void Pairs::Forward(const Pass& pass) { products_.Forward(terms(), output.Begin(pass.records())); }

void Pairs::Backward(const Pass& /*pass*/, Parameters& /*gradient*/) {
  input_.AddGradientBy([&](std::span<float> of_input) {
    std::ranges::fill(of_input, 0);
    products_.Backward(terms(), output.gradient(), of_input.data());
  });
}

OnnxWriter::Value Pairs::Export(OnnxWriter& onnx) {
  const auto stacked = Stacked(onnx, input_, output.width);
  return PairProducts::Export(onnx, stacked, onnx.Sum(onnx.Op("Mul", {stacked, stacked}), 1));
}

PairDots::PairDots(Graph& graph, Signal& input)
    : Layer(PairsOf(input.axis)),
      graph_(graph),
      input_(input),
      count_(input.axis.size()),
      dim_(input.axis[0].width),
      square_(count_ * count_) {}

void PairDots::Forward(const Pass& pass) {
  float* out = output.Begin(pass.records()).data();
  for (size_t row = 0; row < pass.records(); ++row) {
    graph_.Multiply({.m = count_,
                     .n = count_ - 1,
                     .k = dim_,
                     .a = {input_.row(row), dim_},
                     .b = {input_.row(row), dim_, /*transposed=*/true},
                     .c = square_.data(),
                     .c_stride = count_});
    for (size_t i = 1; i < count_; ++i) out = std::copy_n(&square_[i * count_], i, out);
  }
}

void PairDots::Backward(const Pass& pass, Parameters& /*gradient*/) {
  const float* slope = output.gradient().data();
  std::ranges::fill(square_, 0);
  input_.AddGradientBy([&](std::span<float> of_input) {
    for (size_t row = 0; row < pass.records(); ++row) {
      for (size_t i = 1; i < count_; ++i) {
        for (size_t j = 0; j < i; ++j) square_[i * count_ + j] = square_[j * count_ + i] = *slope++;
      }
      graph_.Multiply({.m = count_,
                       .n = dim_,
                       .k = count_,
                       .a = {square_.data(), count_},
                       .b = {input_.row(row), dim_},
                       .c = &of_input[row * input_.width],
                       .c_stride = dim_});
    }
  });
}

OnnxWriter::Value PairDots::Export(OnnxWriter& onnx) {
  OnnxWriter::Integers later;
  OnnxWriter::Integers earlier;
  for (int64_t i = 0; std::cmp_less(i, count_); ++i) {
    for (int64_t j = 0; j < i; ++j) {
      later.push_back(i);
      earlier.push_back(j);
    }
  }
  const auto stacked = Stacked(onnx, input_, dim_);
  return onnx.Sum(onnx.Op("Mul", {onnx.Pick(stacked, later), onnx.Pick(stacked, earlier)}), 2);
}

}  // namespace shoal

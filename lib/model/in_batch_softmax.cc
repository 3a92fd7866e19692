#include "lib/model/in_batch_softmax.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace shoal {

void InBatchSoftmax::ReadLabels(const Batch& batch) {
  const size_t records = batch.size();
  corrections_.resize(records);
  next_alike_.assign(records, records);
  for (size_t record = 0; record < records; ++record) {
    corrections_[record] = -batch.labels[2 * record + 1];
    if (const auto first = static_cast<size_t>(batch.labels[2 * record]); first < record)
      next_alike_[record] = std::exchange(next_alike_[first], record);
  }
}

double InBatchSoftmax::DifferentiateRow(const Batch& batch, size_t query, float scale,
                                        float* logits) const {
  const size_t records = batch.size();
  for (auto alike = static_cast<size_t>(batch.labels[2 * query]); alike < records;
       alike = next_alike_[alike]) {
    if (alike != query) logits[alike] = -std::numeric_limits<float>::infinity();
  }
  graph_.kernels().softmax(logits, records);
  const float chance = std::max(logits[query], std::numeric_limits<float>::min());
  logits[query] -= 1;
  if (const float factor = scale * batch.weights[query]; factor != 1) {
    for (size_t i = 0; i < records; ++i) logits[i] *= factor;
  }
  return -batch.weights[query] * std::log(static_cast<double>(chance));
}

// It takes some queries at a time, so that their logits fit the cache whatever the batch's size.
double InBatchSoftmax::Differentiate(const Batch& batch, float scale, std::span<float> vectors) {
  constexpr size_t kQueriesAtOnce = 256;
  const size_t records = batch.size();
  const size_t stride = vectors.size() / records;
  const size_t dim = stride / 2;
  const float* const candidates = vectors.data() + dim;
  ReadLabels(batch);
  slopes_.assign(vectors.size(), 0);
  addend_.resize(records * dim);
  double loss = 0;
  for (size_t first = 0; first < records; first += kQueriesAtOnce) {
    const size_t count = std::min(kQueriesAtOnce, records - first);
    const float* const queries = &vectors[first * stride];
    logits_.resize(count * records);
    graph_.Multiply({.m = count,
                     .n = records,
                     .k = dim,
                     .a = {queries, stride},
                     .b = {candidates, stride, /*transposed=*/true},
                     .c = logits_.data(),
                     .c_stride = records,
                     .bias = corrections_.data()});
    for (size_t row = 0; row < count; ++row)
      loss += DifferentiateRow(batch, first + row, scale, &logits_[row * records]);
    graph_.Multiply({.m = count,
                     .n = dim,
                     .k = records,
                     .a = {logits_.data(), records},
                     .b = {candidates, stride},
                     .c = &slopes_[first * stride],
                     .c_stride = stride});
    graph_.Multiply({.m = records,
                     .n = dim,
                     .k = count,
                     .a = {logits_.data(), records, /*transposed=*/true},
                     .b = {queries, stride},
                     .c = addend_.data(),
                     .c_stride = dim});
    for (size_t record = 0; record < records; ++record)
      graph_.kernels().add_scaled(&addend_[record * dim], 1, dim, &slopes_[record * stride + dim]);
  }
  std::ranges::copy(slopes_, vectors.begin());
  return loss;
}

}  // namespace shoal

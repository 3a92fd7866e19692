#include "lib/model/layers/shared_columns.h"

#include <algorithm>
#include <cstring>

namespace shoal {

void SharedColumns::FindShared(const Product& product) {
  shared_ = {{0, product.k}};
  for (size_t row = 1; row < product.m && !shared_.empty(); ++row) {
    const auto is_same = [&](size_t begin, size_t end) {
      const float* const first = product.a.values + begin;
      return std::memcmp(first, first + row * product.a.stride, (end - begin) * sizeof(float)) == 0;
    };
    scratch_.clear();
    for (const auto [begin, end] : shared_) {
      if (is_same(begin, end)) {
        scratch_.push_back({begin, end});
        continue;
      }
      for (size_t column = begin; column < end; ++column) {
        if (!is_same(column, column + 1)) continue;
        if (scratch_.empty() || scratch_.back().end != column) scratch_.push_back({column, column});
        ++scratch_.back().end;
      }
    }
    shared_.swap(scratch_);
  }
}

Product SharedColumns::TakeOut(Product product, const Kernels& kernels) {
  constexpr size_t kFewestRows = 4;
  if (product.m < kFewestRows || product.sparse != Product::Sparse::kNeither) return product;
  FindShared(product);
  std::vector<Run>& varying = scratch_ = {{0, product.k}};
  size_t left = product.k;
  for (const auto [begin, end] : shared_) {
    varying.back().end = begin;
    varying.push_back({end, product.k});
    left -= end - begin;
  }
  if (4 * left > 3 * product.k) return product;  // Gathering the others is not free.

  const auto weights_of = [&](size_t column) {
    return product.b.values + column * product.b.stride;
  };
  bias_.assign(product.n, 0);
  if (product.bias != nullptr) std::copy_n(product.bias, product.n, bias_.begin());
  for (const auto [begin, end] : shared_) {
    for (size_t column = begin; column < end; ++column)
      kernels.add_scaled(weights_of(column), product.a.values[column], product.n, bias_.data());
  }
  b_.clear();
  for (const auto [begin, end] : varying) {
    for (size_t column = begin; column < end; ++column)
      b_.insert(b_.end(), weights_of(column), weights_of(column) + product.n);
  }
  a_.resize(product.m * left);
  float* out = a_.data();
  for (size_t row = 0; row < product.m; ++row) {
    const float* const values = product.a.values + row * product.a.stride;
    for (const auto [begin, end] : varying) out = std::copy(values + begin, values + end, out);
  }
  product.k = left;
  product.a = {a_.data(), left};
  product.b = {b_.data(), product.n};
  product.bias = bias_.data();
  return product;
}

}  // namespace shoal

#include "bench/native/eigen_product.h"

#include <Eigen/Core>

namespace shoal {

void MultiplyWithEigen(const Product& product, float* /*scratch*/) {
  using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using Operand = Eigen::Map<const Matrix>;
  const auto m = static_cast<Eigen::Index>(product.m);
  const auto n = static_cast<Eigen::Index>(product.n);
  const auto k = static_cast<Eigen::Index>(product.k);
  Eigen::Map<Matrix> c(product.c, m, n);
  if (product.a.transposed) {
    c.noalias() = Operand(product.a.values, k, m).transpose() * Operand(product.b.values, k, n);
  } else if (product.b.transposed) {
    c.noalias() = Operand(product.a.values, m, k) * Operand(product.b.values, n, k).transpose();
  } else {
    c.noalias() = Operand(product.a.values, m, k) * Operand(product.b.values, k, n);
  }
}

}  // namespace shoal

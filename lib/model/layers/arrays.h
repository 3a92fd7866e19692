#pragma once

#include <Eigen/Core>
#include <span>

// Eigen's views of plain memory. Layers use them for arithmetic on single elements, which is exact.
// Sums, products of matrices and exponentials go to the kernels instead, since Eigen's depend on
// addresses and cache sizes.
namespace shoal {

inline auto ArrayOf(std::span<float> values) {
  return Eigen::Map<Eigen::ArrayXf>(values.data(), std::ssize(values));
}

inline auto ArrayOf(std::span<const float> values) {
  return Eigen::Map<const Eigen::ArrayXf>(values.data(), std::ssize(values));
}

inline auto ArrayOf(float* values, size_t count) { return ArrayOf(std::span(values, count)); }
inline auto ArrayOf(const float* values, size_t count) { return ArrayOf(std::span(values, count)); }

}  // namespace shoal

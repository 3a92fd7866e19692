#include "serve/export/row_coding.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace shoal {
namespace {

float LargestIn(const float* row, size_t count) {
  float largest = 0;
  for (size_t i = 0; i < count; ++i) largest = std::max(largest, std::abs(row[i]));
  return largest;
}

}  // namespace

RowCoding::RowCoding(const Kernels& kernels, int bits, size_t values)
    : kernels_(&kernels),
      bits_(bits == 8 && values <= sizeof(float) ? 16 : bits),
      values_(values) {}

float RowCoding::ScaleOf(const float* row) const { return LargestIn(row, values_) / 127; }

bool RowCoding::Encode(const float* row, std::string& coded) const {
  constexpr float kLargestHalf = 65504;
  coded.resize(bytes());
  if (bits_ == 32) {
    std::memcpy(coded.data(), row, bytes());
  } else if (bits_ == 16) {
    kernels_->narrow(Half::kFloat16, row, values_, /*seed=*/0, coded.data());
    return LargestIn(row, values_) <= kLargestHalf;
  } else {
    const float scale = ScaleOf(row);
    for (size_t i = 0; i < values_; ++i) {
      const float steps = scale > 0 ? std::clamp(std::round(row[i] / scale), -127.0F, 127.0F) : 0;
      coded[i] = static_cast<char>(static_cast<int8_t>(steps));
    }
  }
  return true;
}

void RowCoding::Decode(const char* coded, float scale, float* row) const {
  if (bits_ == 32) {
    std::memcpy(row, coded, bytes());
  } else if (bits_ == 16) {
    kernels_->widen(Half::kFloat16, coded, values_, row);
  } else {
    for (size_t i = 0; i < values_; ++i)
      row[i] = scale * static_cast<float>(static_cast<int8_t>(coded[i]));
  }
}

}  // namespace shoal

#pragma once

#include <cstddef>
#include <string>

#include "lib/model/kernels/kernels.h"

namespace shoal {

// How an export holds a table's variable in each row: as float32, as float16, or as whole numbers
// from -127 to 127 that the row's scale multiplies.
class RowCoding {
 public:
  // `bits` is 32, 16 or 8. A row of a few values gets 16 for 8, since its scale would cost more.
  RowCoding(const Kernels& kernels, int bits, size_t values);

  const char* dtype() const { return bits_ == 32 ? "F32" : bits_ == 16 ? "F16" : "I8"; }
  const char* type() const { return bits_ == 32 ? "float32" : bits_ == 16 ? "float16" : "int8"; }
  size_t value_bytes() const { return bits_ / 8; }
  size_t bytes() const { return values_ * value_bytes(); }
  bool has_scale() const { return bits_ == 8; }

  float ScaleOf(const float* row) const;
  // False if a value is too large for it.
  bool Encode(const float* row, std::string& coded) const;
  void Decode(const char* coded, float scale, float* row) const;

 private:
  const Kernels* kernels_;
  int bits_;
  size_t values_;
};

}  // namespace shoal

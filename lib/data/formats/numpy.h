#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "lib/data/values/value.h"

namespace shoal {

// An array of numbers or of texts, as numpy.save() writes it.
class NumpyArray {
 public:
  // By name: the arrays of an .npz file, or the one of an .npy file, whose name is empty.
  static absl::StatusOr<std::map<std::string, NumpyArray>> ParseFile(std::string bytes,
                                                                     const std::string& path);

  const std::vector<size_t>& shape() const { return shape_; }
  bool has_numbers() const { return kind_ != 'U' && kind_ != 'S'; }

  // The column is for an array of two dimensions. A text lies in `text`.
  Value At(size_t row, size_t column, std::string& text) const;

 private:
  static absl::StatusOr<NumpyArray> Parse(std::string bytes);
  absl::Status ReadHeader(const std::string& header);

  std::string bytes_;
  size_t begin_ = 0;  // Of the values.
  char kind_ = 0;     // NumPy's letter.
  size_t item_size_ = 0;
  bool is_by_column_ = false;
  std::vector<size_t> shape_;
};

}  // namespace shoal

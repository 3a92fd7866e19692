#include "lib/model/layers/signal.h"

#include "lib/model/layers/arrays.h"

namespace shoal {

Axis OneEach(Columns::Kind kind, size_t count) {
  Axis axis;
  for (size_t i = 0; i < count; ++i) axis.push_back({kind, 1, static_cast<int>(i)});
  return axis;
}

size_t WidthOf(const Axis& axis) {
  size_t width = 0;
  for (const Columns& columns : axis) width += columns.width;
  return width;
}

std::span<float> Signal::Begin(size_t rows) {
  rows_ = rows;
  values_.resize(rows * width);
  gradient_ = {};
  return values_;
}

void Signal::AddGradient(std::span<const float> more) {
  if (gradient_.empty()) {
    AddGradientBy([&](std::span<float> gradient) { std::ranges::copy(more, gradient.begin()); });
  } else {
    ArrayOf(gradient_) += ArrayOf(more);
  }
}

void Signal::TakeGradient(std::span<float> written) {
  if (gradient_.empty()) {
    gradient_ = written;
  } else {
    ArrayOf(gradient_) += ArrayOf(written);
  }
}

}  // namespace shoal

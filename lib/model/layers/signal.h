#pragma once

#include <span>
#include <string>
#include <vector>

namespace shoal {

// Adjacent columns of a signal or of some weights, and what they stand for. A warm start carries
// weights between columns that stand for the same.
struct Columns {
  enum class Kind { kUnits, kId, kNumber, kOutput, kPairOfIds };

  Kind kind = Kind::kUnits;
  size_t width = 0;
  // Which feature or output. In a pair, -1 is the numeric features as one.
  int first = 0;
  int second = 0;
};

using Axis = std::vector<Columns>;

inline Axis Units(size_t width) { return {{.width = width}}; }

// One column for each of so many numbers or outputs.
Axis OneEach(Columns::Kind kind, size_t count);

size_t WidthOf(const Axis& axis);

// A matrix that one layer makes and others read, and the gradient that they send back. It has a
// row for each record, or for each item of the records' sequences.
class Signal {
 public:
  explicit Signal(Axis its_axis) : axis(std::move(its_axis)), width(WidthOf(axis)) {}
  Signal(const Signal&) = delete;

  // For its maker to fill in. The last pass's gradient is forgotten.
  std::span<float> Begin(size_t rows);

  size_t rows() const { return rows_; }
  std::span<const float> values() const { return values_; }
  const float* row(size_t row) const { return values_.data() + row * width; }

  // Adds what `write` puts into all of a span that is shaped like the values.
  template <typename Write>
  void AddGradientBy(Write write) {
    if (learnt_columns == 0) return;
    std::vector<float>& target = gradient_.empty() ? own_gradient_ : addend_;
    target.resize(values_.size());
    write(std::span(target));
    TakeGradient(target);
  }
  void AddGradient(std::span<const float> more);

  // If it may, its one reader can have the gradient overwrite the values, which saves the cache.
  // The reader then undoes any ReLU too.
  bool MayBeOverwritten() const { return maker_is_done_with_values && readers == 1; }
  std::span<float> OverwriteWithGradient() { return gradient_ = values_; }
  bool is_overwritten() const { return gradient_.data() == values_.data(); }

  // For its maker, once all readers have added theirs.
  std::span<float> gradient() const { return gradient_; }

  const Axis axis;
  const size_t width;
  size_t learnt_columns = width;  // Only the first so many need a gradient.
  bool is_rectified = false;      // Its maker's last step was a ReLU.
  bool maker_is_done_with_values = false;
  int readers = 0;
  std::string onnx;  // Its name in the graph that is being exported.

 private:
  void TakeGradient(std::span<float> written);

  size_t rows_ = 0;
  std::vector<float> values_;
  std::span<float> gradient_;
  std::vector<float> own_gradient_;
  std::vector<float> addend_;
};

using Signals = std::vector<Signal*>;

}  // namespace shoal

// The values that go to and come from variables.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "shoal/status.h"

namespace shoal {

enum class Type { kInt8, kInt16, kInt32, kInt64, kFloat16, kFloat32, kFloat64 };

const char* NameOf(Type type);  // Such as "float32".
size_t SizeOf(Type type);
inline bool IsFloat(Type type) { return type >= Type::kFloat16; }

// IEEE 754's half precision.
struct Float16 {
  static Float16 Nearest(double value);
  double value() const;

  uint16_t bits = 0;
};

template <typename T>
constexpr Type TypeOf() {
  if constexpr (std::is_same_v<T, Float16>) {
    return Type::kFloat16;
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return sizeof(T) == 4 ? Type::kFloat32 : Type::kFloat64;
  } else {
    static_assert(std::is_integral_v<T> && std::is_signed_v<T>, "a tensor cannot hold this type");
    return sizeof(T) == 1   ? Type::kInt8
           : sizeof(T) == 2 ? Type::kInt16
           : sizeof(T) == 4 ? Type::kInt32
                            : Type::kInt64;
  }
}

using Shape = std::vector<int64_t>;

// Names a row: an index, a 64-bit key, or a 128-bit one as Id(high, low).
struct Id {
  Id() = default;
  Id(int64_t number) : low(number) {}  // NOLINT(google-explicit-constructor): a number is an id.
  Id(int64_t high_half, int64_t low_half) : high(high_half), low(low_half) {}

  auto operator<=>(const Id&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Id& id) {
    return Hash::combine(std::move(hash), id.high, id.low);
  }

  int64_t high = 0;
  int64_t low = 0;
};

using Ids = std::vector<Id>;

// Numbers of one type, in row-major order. If there are not as many as the shape says, every call
// that takes the tensor refuses it.
class Tensor {
 public:
  Tensor() = default;
  // Zeros.
  Tensor(Type type, Shape shape);
  Tensor(Type type, Shape shape, std::string bytes);

  template <typename T>
  static Tensor Of(Shape shape, const std::vector<T>& values) {
    return {TypeOf<T>(), std::move(shape),
            std::string(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T))};
  }
  // Each is converted: to the nearest float, or towards 0 and into an integer's range.
  static Tensor From(Type type, Shape shape, const std::vector<double>& values);
  static Tensor Scalar(double value) { return From(Type::kFloat64, {}, {value}); }

  Type type() const { return type_; }
  const Shape& shape() const { return shape_; }
  size_t size() const { return bytes_.size() / SizeOf(type_); }
  const std::string& bytes() const { return bytes_; }

  // The process stops if T is not the tensor's type.
  template <typename T>
  std::span<const T> values() const {
    Expect(TypeOf<T>());
    return {reinterpret_cast<const T*>(bytes_.data()), size()};
  }
  template <typename T>
  std::span<T> mutable_values() {
    Expect(TypeOf<T>());
    return {reinterpret_cast<T*>(bytes_.data()), size()};
  }

  // For any type.
  double operator[](size_t index) const;
  std::vector<double> ToDoubles() const;

  // Whether it has as many values as its shape says.
  absl::Status Check() const;

  // Its values, with commas between them and as many digits as tell them apart.
  std::string ToString() const;

  bool operator==(const Tensor&) const = default;

 private:
  void Expect(Type type) const;

  Type type_ = Type::kFloat32;
  Shape shape_ = {0};
  std::string bytes_;
};

}  // namespace shoal

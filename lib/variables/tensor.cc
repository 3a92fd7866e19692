#include "shoal/tensor.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/strings/str_join.h"
#include "lib/base/status.h"
#include "lib/variables/elements.h"

namespace shoal {
namespace {

// Calls use(T{}) with the C++ type that computes as `type` does.
template <typename Use>
void WithType(Type type, Use use) {
  switch (type) {
    case Type::kInt8: return use(int8_t{});
    case Type::kInt16: return use(int16_t{});
    case Type::kInt32: return use(int32_t{});
    case Type::kInt64: return use(int64_t{});
    case Type::kFloat16: return use(_Float16{});
    case Type::kFloat32: return use(float{});
    case Type::kFloat64: return use(double{});
  }
}

template <typename T>
T Load(const char* bytes, size_t index) {
  T value;
  std::memcpy(&value, bytes + index * sizeof value, sizeof value);
  return value;
}

template <typename T>
void Store(T value, char* bytes, size_t index) {
  std::memcpy(bytes + index * sizeof value, &value, sizeof value);
}

template <typename T>
T Converted(double value) {
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    if (value >= static_cast<double>(Limits::max())) return Limits::max();
    if (value <= static_cast<double>(Limits::min())) return Limits::min();
    if (std::isnan(value)) return 0;
  }
  return static_cast<T>(value);
}

// Negative if an extent is, or if there are too many to count.
int64_t CountOf(const Shape& shape) {
  int64_t count = 1;
  for (const int64_t extent : shape) {
    if (extent < 0 || __builtin_mul_overflow(count, extent, &count)) return -1;
  }
  return count;
}

}  // namespace

const char* NameOf(Type type) {
  constexpr std::array kNames = {"int8",    "int16",   "int32",  "int64",
                                 "float16", "float32", "float64"};
  return kNames.at(static_cast<size_t>(type));
}

size_t SizeOf(Type type) {
  constexpr std::array kSizes = {1, 2, 4, 8, 2, 4, 8};
  return kSizes.at(static_cast<size_t>(type));
}

Float16 Float16::Nearest(double value) {
  return {std::bit_cast<uint16_t>(static_cast<_Float16>(value))};
}
double Float16::value() const { return static_cast<double>(std::bit_cast<_Float16>(bits)); }

void ReadElements(Type type, const char* from, std::span<double> to) {
  WithType(type, [&]<typename T>(T) {
    for (size_t i = 0; i < to.size(); ++i) to[i] = static_cast<double>(Load<T>(from, i));
  });
}

void WriteElements(Type type, std::span<const double> from, char* to) {
  WithType(type, [&]<typename T>(T) {
    for (size_t i = 0; i < from.size(); ++i) Store(Converted<T>(from[i]), to, i);
  });
}

void AddElements(Type type, const char* from, size_t count, char* to) {
  WithType(type, [&]<typename T>(T) {
    using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    for (size_t i = 0; i < count; ++i)
      Store(static_cast<T>(static_cast<Sum>(Load<T>(to, i)) + static_cast<Sum>(Load<T>(from, i))),
            to, i);
  });
}

std::string ShapeText(std::span<const int64_t> shape) {
  return "[" + absl::StrJoin(shape, ", ") + "]";
}

Tensor::Tensor(Type type, Shape shape)
    : type_(type),
      shape_(std::move(shape)),
      bytes_(std::max<int64_t>(0, CountOf(shape_)) * SizeOf(type), '\0') {}

Tensor::Tensor(Type type, Shape shape, std::string bytes)
    : type_(type), shape_(std::move(shape)), bytes_(std::move(bytes)) {}

Tensor Tensor::From(Type type, Shape shape, const std::vector<double>& values) {
  std::string bytes(values.size() * SizeOf(type), '\0');
  WriteElements(type, values, bytes.data());
  return {type, std::move(shape), std::move(bytes)};
}

double Tensor::operator[](size_t index) const {
  SHOAL_CHECK(index < size());
  double value = 0;
  ReadElements(type_, &bytes_[index * SizeOf(type_)], {&value, 1});
  return value;
}

std::vector<double> Tensor::ToDoubles() const {
  std::vector<double> values(size());
  ReadElements(type_, bytes_.data(), values);
  return values;
}

absl::Status Tensor::Check() const {
  if (std::cmp_equal(size(), CountOf(shape_)) && bytes_.size() % SizeOf(type_) == 0)
    return absl::OkStatus();
  return Invalid("a tensor of the shape %s has %d values", ShapeText(shape_), size());
}

std::string Tensor::ToString() const {
  std::string text;
  WithType(type_, [&]<typename T>(T) {
    using Shown = std::conditional_t<std::is_same_v<T, _Float16>, float, T>;
    std::array<char, 32> digits{};
    for (size_t i = 0; i < size(); ++i) {
      if (i > 0) text += ',';
      text.append(digits.data(), std::to_chars(digits.begin(), digits.end(),
                                               static_cast<Shown>(Load<T>(bytes_.data(), i)))
                                     .ptr);
    }
  });
  return text;
}

void Tensor::Expect(Type type) const { SHOAL_CHECK(type == type_); }

}  // namespace shoal

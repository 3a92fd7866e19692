#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include <array>
#include <bit>
#include "lib/data/values/times.h"

namespace shoal {

// One cell, with the type that its file gave it. It owns nothing. What it means is for a
// ValueReader to say.
class Value {
 public:
  enum class Type : uint16_t {
    kWord,     // Text for which IsWord() holds, and from whose start 8 bytes may be read.
    kTruth,    // It is the text true or false to all but a writer of typed files.
    kText,     // Any UTF-8.
    kNumeral,  // A number in digits, with a decimal point whatever its file's mark is.
    kInteger,
    kFloat,
    kDouble,
    kTime,
    kList,    // Of single values.
    kMap,     // Its items are a key, a value, a key, and so on. A key may repeat.
    kNested,  // Deeper than any feature can take.
  };

  // A null, which means the same as empty text.
  Value() : Value(Type::kWord, kZeros, 0) {}

  static Value Word(std::string_view text) { return {Type::kWord, text.data(), text.size()}; }
  static Value Text(std::string_view text) { return {Type::kText, text.data(), text.size()}; }
  static Value Numeral(std::string_view text) { return {Type::kNumeral, text.data(), text.size()}; }
  static Value Boolean(bool truth) {
    const std::string_view text = truth ? "true" : "false";
    return {Type::kTruth, text.data(), text.size()};
  }
  static Value Integer(int64_t number) { return {Type::kInteger, number}; }
  static Value Float(float number) {
    return std::isnan(number) ? Value() : Value(Type::kFloat, double{number});
  }
  static Value Double(double number) {
    return std::isnan(number) ? Value() : Value(Type::kDouble, number);
  }
  static Value Time(UnixMicros time) { return {Type::kTime, time}; }
  static Value List(std::span<const Value> items) { return {Type::kList, items}; }
  // `is_reshaped` says that the file has it otherwise, such as in a list of pairs.
  static Value Map(std::span<const Value> items, bool is_reshaped = false) {
    Value map(Type::kMap, items);
    map.is_reshaped_ = is_reshaped ? 1 : 0;
    return map;
  }
  static Value Nested() { return {Type::kNested, std::span<const Value>()}; }

  Type type() const { return type_; }
  bool is_text() const { return type_ <= Type::kText; }
  bool is_empty() const { return is_text() && size_ == 0; }
  bool is_null() const { return type_ == Type::kWord && text_ == kZeros; }
  bool is_reshaped() const { return is_reshaped_ != 0; }
  bool is_single() const { return type_ < Type::kList; }
  // Whether one is a copy of the other. Equal texts in two places are not.
  bool IsTheVery(const Value& other) const {
    using Bits = std::array<uint64_t, 2>;
    return std::bit_cast<Bits>(*this) == std::bit_cast<Bits>(other);
  }

  // Each is only for the types that hold such a thing.
  std::string_view text() const { return {text_, size_}; }
  int64_t integer() const { return integer_; }
  double real() const { return real_; }
  UnixMicros time() const { return integer_; }
  std::span<const Value> items() const { return {items_, size_}; }

 private:
  static constexpr char kZeros[8] = {};

  Value(Type type, const char* text, size_t size)
      : text_(text), size_(static_cast<uint32_t>(size)), type_(type) {}
  Value(Type type, int64_t number) : integer_(number), type_(type) {}
  Value(Type type, double number) : real_(number), type_(type) {}
  Value(Type type, std::span<const Value> items)
      : items_(items.data()), size_(static_cast<uint32_t>(items.size())), type_(type) {}

  union {
    const char* text_;
    int64_t integer_;
    double real_;
    const Value* items_;
  };
  uint32_t size_ = 0;
  Type type_;
  uint16_t is_reshaped_ = 0;
};

// Whether every byte is ASCII from the hyphen up, and none is a point. Most ids and counts are such
// words, and need no tidying. Readers can test many values at once, so they do the testing.
inline bool IsWord(std::string_view text) {
  constexpr size_t kAtOnce = sizeof(uint64_t);
  if (text.size() < kAtOnce) {
    return std::ranges::none_of(
        text, [](char c) { return static_cast<signed char>(c) < '-' || c == '.'; });
  }
  // A byte gets its high bit from being beyond ASCII, below the hyphen, or the point.
  constexpr uint64_t kOnes = 0x0101010101010101;
  const auto odd_at = [&](size_t at) {
    uint64_t bytes = 0;
    std::memcpy(&bytes, text.data() + at, kAtOnce);
    return bytes | (bytes - kOnes * '-') | ((bytes ^ (kOnes * '.')) - kOnes);
  };
  uint64_t odd = odd_at(text.size() - kAtOnce);
  for (size_t at = 0; at + kAtOnce < text.size(); at += kAtOnce) odd |= odd_at(at);
  return (odd & (kOnes << 7)) == 0;
}

}  // namespace shoal

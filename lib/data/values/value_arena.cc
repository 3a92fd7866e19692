#include "lib/data/values/value_arena.h"

#include <cstring>
#include <limits>
#include <string>

#include "lib/base/encoding.h"

namespace shoal {

void ValueArena::Clear() {
  if (bytes_ > 0) memory_->resource.release();
  bytes_ = 0;
}

void* ValueArena::Allocate(size_t size, size_t alignment) {
  if (!memory_) memory_ = std::make_unique<Memory>();
  bytes_ += size;
  return memory_->resource.allocate(size, alignment);
}

std::string_view ValueArena::Keep(std::string_view text) {
  constexpr size_t kPadding = 8;  // As a word needs.
  auto* const copy = static_cast<char*>(Allocate(text.size() + kPadding, 1));
  std::memset(copy + text.copy(copy, text.size()), 0, kPadding);
  return {copy, text.size()};
}

std::span<const Value> ValueArena::Keep(std::span<const Value> items) {
  if (items.empty()) return {};
  auto* const copy = static_cast<Value*>(Allocate(items.size_bytes(), alignof(Value)));
  return {copy, std::uninitialized_copy(items.begin(), items.end(), copy)};
}

Value ValueArena::Text(std::string_view utf8) {
  return IsWord(utf8) ? Value::Word(Keep(utf8)) : Value::Text(Keep(utf8));
}

Value ValueArena::Bytes(std::string_view bytes) {
  return IsAscii(bytes) ? Text(bytes) : Text(TextOfBytes(bytes));
}

Value ValueArena::Unsigned(uint64_t number) {
  return number <= std::numeric_limits<int64_t>::max()
             ? Value::Integer(static_cast<int64_t>(number))
             : Value::Numeral(Keep(std::to_string(number)));
}

Value ValueArena::Copy(const Value& value) {
  switch (value.type()) {
    case Value::Type::kWord: return value.is_null() ? value : Value::Word(Keep(value.text()));
    case Value::Type::kText: return Value::Text(Keep(value.text()));
    case Value::Type::kNumeral: return Value::Numeral(Keep(value.text()));
    case Value::Type::kList:
    case Value::Type::kMap: {
      const std::span<Value> items = NewItems(value.items().size());
      for (size_t i = 0; i < items.size(); ++i) items[i] = Copy(value.items()[i]);
      return value.type() == Value::Type::kList ? Value::List(items)
                                                : Value::Map(items, value.is_reshaped());
    }
    default: return value;
  }
}

std::span<Value> ValueArena::NewItems(size_t count) {
  if (count == 0) return {};
  auto* const items = static_cast<Value*>(Allocate(count * sizeof(Value), alignof(Value)));
  return {items, std::uninitialized_default_construct_n(items, count)};
}

}  // namespace shoal

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>

#include "lib/data/values/value.h"

namespace shoal {

// Holds the text and the lists that values point to, until Clear().
class ValueArena {
 public:
  void Clear();
  size_t bytes() const { return bytes_; }

  // These copy what they are given.
  std::string_view Keep(std::string_view text);
  std::span<const Value> Keep(std::span<const Value> items);
  Value Text(std::string_view utf8);
  Value Bytes(std::string_view bytes);  // They need not be text.
  Value Unsigned(uint64_t number);
  Value Copy(const Value& value);

  // Nulls, for the caller to replace.
  std::span<Value> NewItems(size_t count);

 private:
  struct Memory {
    std::byte first[16 << 10];
    std::pmr::monotonic_buffer_resource resource{first, sizeof first};
  };

  void* Allocate(size_t size, size_t alignment);

  std::unique_ptr<Memory> memory_;  // Made when it is first needed.
  size_t bytes_ = 0;
};

}  // namespace shoal

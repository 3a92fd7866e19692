#pragma once

#include <google/protobuf/repeated_field.h>

#include <algorithm>
#include <span>
#include <utility>

// Bulk access to repeated fields, whose own Add() goes value by value.
namespace shoal {

template <typename T>
std::span<const T> View(const google::protobuf::RepeatedField<T>& field) {
  return {field.data(), static_cast<size_t>(field.size())};
}

// Makes room for `count` more values, which the caller must write.
template <typename T>
T* Extend(google::protobuf::RepeatedField<T>& field, size_t count) {
  field.Reserve(field.size() + static_cast<int>(count));
  return field.AddNAlreadyReserved(static_cast<int>(count));
}

template <typename T>
void Append(std::span<const T> values, google::protobuf::RepeatedField<T>& field) {
  std::copy(values.begin(), values.end(), Extend(field, values.size()));
}

// Cuts the first `count` values off `rest`.
template <typename T>
std::span<T> TakeFront(std::span<T>& rest, size_t count) {
  return std::exchange(rest, rest.subspan(count)).first(count);
}

}  // namespace shoal

#pragma once

#include <span>
#include <vector>

#include "shoal/model.h"

// After a warm start a user's model is given its inputs in the order that its weights were made
// for. An order lists positions in the spec's order, and an empty one changes nothing.
namespace shoal {

template <typename T>
std::vector<T> InOrder(std::vector<T> inputs, std::span<const int> order) {
  if (order.empty()) return inputs;
  std::vector<T> ordered;
  ordered.reserve(order.size());
  for (const int position : order) ordered.push_back(std::move(inputs.at(position)));
  return ordered;
}

// Puts a record's lists of keys in an order. It is for one thread.
class KeyOrder {
 public:
  explicit KeyOrder(std::span<const int> order) : order_(order.begin(), order.end()) {}

  // The result is valid until the next call.
  KeyLists Apply(const KeyLists& ids) { return order_.empty() ? ids : Reorder(ids); }

 private:
  KeyLists Reorder(const KeyLists& ids);

  std::vector<int> order_;
  std::vector<Key> keys_;
  std::vector<uint32_t> ends_;
  std::vector<float> weights_;
};

}  // namespace shoal

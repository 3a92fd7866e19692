#include "lib/data/features/input_order.h"

namespace shoal {

KeyLists KeyOrder::Reorder(const KeyLists& ids) {
  keys_.clear();
  ends_.clear();
  weights_.clear();
  for (const int list : order_) {
    if (ids.ends.empty()) {
      keys_.push_back(ids.keys[list]);
      continue;
    }
    for (uint32_t key = list == 0 ? 0 : ids.ends[list - 1]; key < ids.ends[list]; ++key) {
      keys_.push_back(ids.keys[key]);
      weights_.push_back(ids.weights[key]);
    }
    ends_.push_back(keys_.size());
  }
  return {keys_, ends_, weights_};
}

}  // namespace shoal

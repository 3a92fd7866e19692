#pragma once

#include <cstdint>
#include <map>

namespace shoal {

// Passes tasks' results on in the order of the tasks, so that it makes no difference to a sum which
// worker did which, or when.
template <typename Result>
class InTaskOrder {
 public:
  template <typename Take>
  void Add(int64_t task, const Result& result, Take take) {
    waiting_[task] = result;
    for (; waiting_.contains(next_); ++next_) take(waiting_.extract(next_).mapped());
  }

 private:
  int64_t next_ = 0;
  std::map<int64_t, Result> waiting_;
};

}  // namespace shoal

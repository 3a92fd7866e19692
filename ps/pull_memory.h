#pragma once

#include <vector>

#include "lib/rows/table.h"
#include "proto/ps.pb.h"

namespace shoal {

// The last pulls that one stream has had served, to which its pushes may refer. It only saves work:
// a stream that has lost it is sent the keys again, and each row is checked against its key.
class PullMemory {
 public:
  struct Pull {
    pb::Slice slice;
    std::vector<Table::Row> rows;  // For each key, in the order of the pull's weights.
  };

  // Whether the request's pushes all have their slices, in it or here.
  bool Completes(const pb::PsRequest& request) const {
    return request.pulled_in() == 0 ||
           (request.pulled_in() == number_ && request.pushes_size() <= std::ssize(last_));
  }

  // These two are for a push of such a request. There are no rows where it has its own slice.
  const pb::Slice& SliceOf(const pb::PsRequest& request, int push) const {
    return request.pulled_in() == 0 ? request.pushes(push).slice() : last_[push].slice;
  }
  std::span<const Table::Row> RowsOf(const pb::PsRequest& request, int push) const {
    return request.pulled_in() == 0 ? std::span<const Table::Row>() : last_[push].rows;
  }

  // Room for the rows of a request's pulls. They replace the last ones only with Remember().
  std::span<Pull> Prepare(const pb::PsRequest& request) {
    next_.resize(request.pulls_size());
    return next_;
  }
  void Remember(const pb::PsRequest& request) {
    if (request.pulls().empty()) return;
    for (int i = 0; i < request.pulls_size(); ++i) next_[i].slice = request.pulls(i).slice();
    last_.swap(next_);
    number_ = request.number();
  }

 private:
  int64_t number_ = 0;  // Of the request that `last_` is from.
  std::vector<Pull> last_;
  std::vector<Pull> next_;
};

}  // namespace shoal

#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "absl/time/time.h"
#include "lib/base/ids.h"
#include "proto/control.pb.h"

namespace shoal {

// A worker that can take work.
struct Seat {
  MemberId worker;
  int threads;
};

// A task in a worker's hands.
struct Grant {
  int64_t task;
  pb::Assignment assignment;
};

// Writes out a task as a new assignment.
using Issue = std::function<pb::Assignment(int64_t task)>;

// Decides which worker holds which task. Pure.
class Dealer {
 public:
  virtual ~Dealer() = default;

  virtual void Deal(std::span<const Seat> seats, absl::Time now) = 0;

  // Takes a worker's tasks back, and returns how many of them now have no holder.
  virtual int Release(MemberId worker) = 0;

  virtual int running() const = 0;

  std::span<const Grant> GrantsOf(MemberId worker) const {
    const auto found = grants_.find(worker);
    return found == grants_.end() ? std::span<const Grant>() : found->second;
  }

 protected:
  std::map<MemberId, std::vector<Grant>> grants_;
};

}  // namespace shoal

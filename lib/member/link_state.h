#pragma once

#include <cstdint>

#include "absl/status/status.h"
#include "proto/control.pb.h"

namespace shoal {

// A member's side of its talk with the master: which orders to obey, and what every report says.
// Pure.
class LinkState {
 public:
  enum class Verdict {
    kObey,
    kIgnore,   // Overtaken by later orders, or from a master that has been replaced.
    kForeign,  // From another job.
  };

  explicit LinkState(pb::Identity identity) {
    *header_.mutable_identity() = std::move(identity);
    header_.set_protocol(pb::PROTOCOL_CURRENT);
  }

  // After kObey, `orders` has a setup only if it is new.
  Verdict Receive(pb::Orders& orders);

  // A report with its common fields filled in.
  pb::Report NextReport();

 private:
  pb::Report header_;
  int64_t last_sequence_ = 0;
};

}  // namespace shoal

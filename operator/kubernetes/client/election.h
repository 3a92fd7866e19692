#pragma once

#include <string>

#include "operator/kubernetes/client/api.h"

namespace shoal::kubernetes {

// One candidate for a Lease. It trusts no other machine's clock: a Lease has run out when it has
// looked the same to this candidate for its whole duration.
class Election {
 public:
  static constexpr absl::Duration kLease = absl::Seconds(15);
  // A leader gives up this long after its last renewal, well before another may take over.
  static constexpr absl::Duration kTerm = absl::Seconds(8);
  // The time between campaigns, and the longest that the Api may take for a call.
  static constexpr absl::Duration kRound = absl::Seconds(2);

  Election(Api& api, ObjectName lease, std::string candidate)
      : api_(api), lease_(std::move(lease)), candidate_(std::move(candidate)) {}

  // Takes or renews the Lease, if it can. Losing to another is no error.
  absl::Status Campaign(absl::Time now);

  bool Leads(absl::Time now) const { return now < term_ends_; }

  // Lets another take over at once. Stop acting first.
  void Resign();

 private:
  Api& api_;
  const ObjectName lease_;
  const std::string candidate_;
  Json seen_;
  absl::Time seen_since_;
  absl::Time term_ends_ = absl::InfinitePast();
};

}  // namespace shoal::kubernetes

#pragma once

#include <climits>
#include <span>
#include <string>
#include <vector>

#include "lib/base/ids.h"

namespace shoal {

// A ps that partitions may be put on.
struct Site {
  MemberId ps = 0;
  std::string node;  // These two are empty if unknown.
  std::string zone;
  int room = INT_MAX;  // It gets no second copy once it has this many copies in all.
};

// Where a partition belongs.
struct Home {
  MemberId owner = 0;
  MemberId second = 0;  // 0 if it is to have only one copy.

  bool Includes(MemberId ps) const { return ps == owner || ps == second; }
  int copies() const { return second == 0 ? 1 : 2; }
};

// Gives each partition a home on `sites`, of which there must be one. `holders` has, by partition,
// the ps that have a copy now, beginning with its owner.
//
// Every site owns as many partitions as any other, give or take one. A second copy goes to another
// zone, or else to another node, unless that would load a site with over half more than its share.
// Within those rules few copies are made, and the followers of one ps are on few others, since each
// pair costs a message for every call.
std::vector<Home> Arrange(std::span<const std::vector<MemberId>> holders,
                          std::span<const Site> sites, int copies);

}  // namespace shoal

#pragma once

#include "absl/status/status.h"
#include "lib/member/master_link.h"
#include "lib/net/address.h"

namespace shoal {

// The ps process: serves, moves and saves partitions until it is dismissed. Told to leave, it
// goes on serving until its partitions are safe. Others reach it at `listen`.
absl::Status RunPs(const Identity& identity, const Address& listen, const Stops& stops);

}  // namespace shoal

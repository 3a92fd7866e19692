#pragma once

#include "lib/checkpoint/output.h"
#include "ps/host.h"

namespace shoal {

// These block, and tell the host the outcome.
void Restore(Host& host, const Output& output, const Transfer& transfer);
void Merge(Host& host, const Output& output, const pb::PsOrders::Merge& merge);
void Save(Host& host, const Output& output, const SnapshotFile& file);

}  // namespace shoal

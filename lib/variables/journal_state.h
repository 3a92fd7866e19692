#pragma once

#include "proto/variables.pb.h"

// The master's side of a program's journal would die with the master. So each entry says what it
// changes there, and partition 0 adds those changes up for the next master.
namespace shoal {

// The head is all but the variables and the receipts.
void CopyHead(const pb::JournalState& from, pb::JournalState& to);

// A change has the head, and only those variables and receipts that have changed. The first one of
// an era has them all.
void ApplyChange(const pb::JournalState& change, pb::JournalState& state);

// Drops the oldest receipts where there are far more than the clients that live at once.
void TrimReceipts(pb::JournalState& state);

}  // namespace shoal

#include "lib/variables/journal_state.h"

#include <algorithm>

namespace shoal {

void CopyHead(const pb::JournalState& from, pb::JournalState& to) {
  to.set_sequence(from.sequence());
  to.set_version(from.version());
  to.set_reports(from.reports());
  *to.mutable_reported() = from.reported();
}

void ApplyChange(const pb::JournalState& change, pb::JournalState& state) {
  CopyHead(change, state);
  for (const auto& [name, facts] : change.variables()) (*state.mutable_variables())[name] = facts;
  for (const auto& [client, one] : change.receipts()) (*state.mutable_receipts())[client] = one;
  TrimReceipts(state);
}

void TrimReceipts(pb::JournalState& state) {
  constexpr size_t kMostReceipts = 1 << 16;
  auto& receipts = *state.mutable_receipts();
  while (receipts.size() > kMostReceipts) {
    receipts.erase(std::min_element(
        receipts.begin(), receipts.end(),
        [](const auto& a, const auto& b) { return a.second.sequence() < b.second.sequence(); }));
  }
}

}  // namespace shoal

#include "lib/stream/portion_ids.h"

#include <ranges>

#include "lib/model/settings.h"

namespace shoal {

PortionIds::PortionIds(Output output, Serial serial, const Features& features,
                       const pb::Statistics& statistics)
    : table_(IsRetrieval(features.spec()) ? features.CandidateTable() : ""),
      writer_(std::move(output), absl::StrFormat("portion-ids-%x", serial)) {
  if (!IsRetrieval(features.spec())) return;
  retrieval_.emplace(Transformer(features, statistics), SettingsOf(features.spec(), statistics));
}

void PortionIds::Add(const RawBatch& batch, size_t first) {
  if (!retrieval_) return;
  auto& [transformer, settings] = *retrieval_;
  Records last_first = transformer.NewRecords();
  for (size_t i = batch.size(); i-- > first;) {
    if (batch.is_good(i)) transformer.Add(batch[i], last_first);
  }
  by_batch_.emplace_back(settings).Add(last_first, batch.tag_names);
}

absl::StatusOr<pb::StoredFile> PortionIds::Finish() {
  for (const Catalog& catalog : std::views::reverse(by_batch_))
    writer_.AddCandidates(catalog, table_);
  return writer_.Finish();
}

}  // namespace shoal

#include "lib/data/formats/batch_builder.h"

#include "absl/strings/str_cat.h"

namespace shoal {

void BatchBuilder::Restart() {
  record_.assign(record_.size(), Value());
  flaw_.clear();
}

absl::Status RecordwiseReader::Fill(size_t most) {
  constexpr size_t kMostBytes = 256 << 10;
  most = one_by_one_ ? 1 : std::min(most, RecordsPerBatch(dialect_.columns_size()));
  builder_.arena_.Clear();
  cells_.clear();
  absl::StatusOr<bool> more = true;
  while (batch_.size() < most && builder_.arena_.bytes() < kMostBytes) {
    builder_.Restart();
    more = ReadRecord();
    if (!more.value_or(false)) break;
    if (builder_.is_spoilt())
      batch_.flaws[batch_.size()] = absl::StrCat(PlaceOfRecord(), ": ", builder_.flaw_);
    batch_.positions.push_back(position_);
    builder_.record_.resize(dialect_.columns_size());
    cells_.insert(cells_.end(), builder_.record_.begin(), builder_.record_.end());
  }
  batch_.columns.clear();
  for (int column = 0; column < dialect_.columns_size() && !cells_.empty(); ++column)
    batch_.columns.emplace_back(&cells_[column], dialect_.columns_size());
  return more.status();
}

}  // namespace shoal

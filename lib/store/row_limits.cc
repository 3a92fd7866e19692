#include "lib/store/row_limits.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "lib/rows/admission.h"

namespace shoal {
namespace {

// Looking at every row is paid for by many steps: idle rows are sought this many times in their
// span, and a full table gives up this fraction of its room at once.
constexpr int kSweepsPerSpan = 8;
constexpr size_t kTrimmedShare = 16;

// More ids may wait for admission than there may be rows, since each takes little memory and most
// never come back.
constexpr size_t kCandidatesPerRow = 4;

uint32_t AgeAt(const Table& table, Table::Row row, int64_t version) {
  return RowLimits::AgeOf(table.Read(row)[table.floats_per_row() - 1], version);
}

}  // namespace

RowLimits::RowLimits(const pb::ModelSpec& model, int partitions)
    : admission_(model.admission()),
      probability_(admission_.has_probability() ? admission_.probability() : 1),
      eviction_(model.eviction()),
      partitions_(partitions) {}

bool RowLimits::Admit(Key key, uint32_t uses, uint64_t seed, int64_t version,
                      Table& candidates) const {
  if (admission_.has_probability()) return DrawAdmission(probability_, uses, seed, key, version);
  const Table::Row known = candidates.Find(key);
  const float count =
      static_cast<float>(uses) + (known == Table::kAbsent ? 0 : candidates.Read(known)[0]);
  if (count >= static_cast<float>(admission_.min_count())) {
    if (known != Table::kAbsent) candidates.Erase(known);
    return true;
  }
  float* candidate = candidates.Write(known == Table::kAbsent ? candidates.Insert(key) : known);
  candidate[0] = count;
  candidate[1] = Stamp(version);
  return false;
}

void RowLimits::Evict(int partition, int64_t version, Table& rows, Table& candidates) const {
  const size_t share = (eviction_.max_rows() + partition) / partitions_;
  Trim(share, version, rows);
  Trim(kCandidatesPerRow * share, version, candidates);
}

void RowLimits::Trim(size_t most, int64_t version, Table& table) const {
  const int idle = eviction_.idle_versions();
  if (idle > 0 && version % std::max(1, idle / kSweepsPerSpan) == 0)
    table.EraseIf(
        [&](Table::Row row) { return std::cmp_greater(AgeAt(table, row, version), idle); });
  if (!eviction_.has_max_rows() || table.size() <= most) return;

  const auto rank = [&](Table::Row row) {
    return std::pair(AgeAt(table, row, version), table.KeyAt(row));
  };
  std::vector<std::pair<uint32_t, Key>> ranks(table.size());
  for (Table::Row row = 0; row < table.size(); ++row) ranks[row] = rank(row);
  const auto first_to_go = ranks.begin() + static_cast<ptrdiff_t>(most - most / kTrimmedShare);
  std::ranges::nth_element(ranks, first_to_go);
  table.EraseIf([&](Table::Row row) { return rank(row) >= *first_to_go; });
}

}  // namespace shoal

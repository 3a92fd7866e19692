#include "lib/rows/row_index.h"

#include <cstring>

namespace shoal {

RowIndex::RowIndex(size_t rows) {
  if (rows == 0) return;
  constexpr size_t kBucketsInPage = 64;
  const size_t count = std::bit_ceil(std::max(kBucketsInPage, (rows - 1) / kRowsPerBucket + 1));
  memory_ = NewSlab(count * sizeof(Bucket) / sizeof(float), SlabUse::kIndex);
  buckets_ = {reinterpret_cast<Bucket*>(memory_.get()), count};
  std::memset(buckets_.data(), 0, buckets_.size_bytes());
}

void RowIndex::Add(uint64_t hash, Row row) {
  size_t at = Home(hash);
  for (; buckets_[at].Matches(0) == 0; at = Next(at)) ++buckets_[at].passed_over;
  const int slot = std::countr_zero(buckets_[at].Matches(0));
  buckets_[at].tags[slot] = TagOf(hash);
  buckets_[at].rows[slot] = row;
}

void RowIndex::Remove(uint64_t hash, Row row) {
  for (size_t at = Home(hash);; at = Next(at)) {
    Bucket& bucket = buckets_[at];
    for (int slot = 0; slot < kSlots; ++slot) {
      if (bucket.tags[slot] == 0 || bucket.rows[slot] != row) continue;
      bucket.tags[slot] = 0;
      bucket.rows[slot] = 0;
      return;
    }
    --bucket.passed_over;
  }
}

}  // namespace shoal

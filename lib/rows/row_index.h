#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "lib/rows/slab.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace shoal {

// Finds a row's number from its key's hash, nearly always in one cache line and with no branch that
// depends on what is there. It keeps only a byte of each hash, so the caller must check the key.
class RowIndex {
 public:
  using Row = uint32_t;
  static constexpr Row kAbsent = UINT32_MAX;

  // With room for at least so many rows. One that has none must not be searched.
  explicit RowIndex(size_t rows = 0);

  size_t capacity() const { return buckets_.size() * kRowsPerBucket; }
  size_t MemoryBytes() const { return buckets_.size_bytes(); }

  void Prefetch(uint64_t hash) const { __builtin_prefetch(&buckets_[Home(hash)]); }

  // The likeliest row, or kAbsent if there surely is none. Where it cannot tell, any row.
  Row Guess(uint64_t hash) const {
    const Bucket& bucket = buckets_[Home(hash)];
    const uint32_t matches = bucket.Matches(TagOf(hash));
    const Row row = bucket.rows[std::countr_zero(matches | 1U << (kSlots - 1))];
    return row | -static_cast<Row>((matches | bucket.passed_over) == 0);
  }

  // The row with this hash for which is_it(row) holds, or kAbsent.
  template <typename IsIt>
  Row Find(uint64_t hash, IsIt is_it) const {
    for (size_t at = Home(hash), left = buckets_.size(); left > 0; at = Next(at), --left) {
      const Bucket& bucket = buckets_[at];
      for (uint32_t matches = bucket.Matches(TagOf(hash)); matches != 0; matches &= matches - 1) {
        if (const Row row = bucket.rows[std::countr_zero(matches)]; is_it(row)) return row;
      }
      if (bucket.passed_over == 0) break;
    }
    return kAbsent;
  }

  void Add(uint64_t hash, Row row);
  void Remove(uint64_t hash, Row row);

 private:
  static constexpr int kSlots = 12;
  static constexpr size_t kRowsPerBucket = 9;  // On average, at the fullest.

  struct Bucket {
    // A bit for each slot.
    uint32_t Matches(uint8_t tag) const {
#ifdef __SSE2__
      const __m128i head = _mm_load_si128(reinterpret_cast<const __m128i*>(this));
      const auto wanted = _mm_set1_epi32(static_cast<int>(tag * 0x01010101U));
      return _mm_movemask_epi8(_mm_cmpeq_epi8(head, wanted)) & ((1U << kSlots) - 1);
#else
      uint32_t matches = 0;
      for (int slot = 0; slot < kSlots; ++slot) matches |= uint32_t{tags[slot] == tag} << slot;
      return matches;
#endif
    }

    uint8_t tags[kSlots];  // 0 for an empty slot, whose row is then 0.
    uint32_t passed_over;  // Rows that found it full, and went on to the next.
    Row rows[kSlots];
  };
  static_assert(sizeof(Bucket) == 64);

  // The highest bits of a hash chose the partition.
  static uint8_t TagOf(uint64_t hash) { return std::max<uint8_t>(1, hash >> 32); }
  size_t Home(uint64_t hash) const { return hash & (buckets_.size() - 1); }
  size_t Next(size_t at) const { return Home(at + 1); }

  Slab memory_;
  std::span<Bucket> buckets_;
};

}  // namespace shoal

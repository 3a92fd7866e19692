#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "proto/data.pb.h"

namespace shoal {

// Counts numbers, for cutting them into buckets of equal shares. It keeps as many of their leading
// bits as fit its size, so it comes out the same however the numbers are ordered, split and merged.
class Histogram {
 public:
  explicit Histogram(int buckets) : buckets_(buckets) {}

  void Add(double number);
  void Merge(const pb::Histogram& other);
  pb::Histogram ToProto() const;

  // Rising. Fewer than the buckets need if many of the numbers are equal.
  std::vector<double> Boundaries() const;

 private:
  void Count(uint64_t bits, int64_t count);
  void DropOneBit();

  int buckets_;
  int dropped_bits_ = 0;
  absl::flat_hash_map<uint64_t, int64_t> counts_;
};

}  // namespace shoal

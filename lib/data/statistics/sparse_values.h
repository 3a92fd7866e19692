#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "lib/base/ids.h"
#include "lib/data/statistics/spread.h"
#include "proto/data.pb.h"
#include "shoal/model.h"

namespace shoal {

// Gathers the values of libsvm or libffm records, to find a scale for each index. Where there are
// too many indices, it follows only those that are in every record, and the rest field by field. So
// its size is bounded, and its result is the same however the records are split and merged.
class SparseValues {
 public:
  // Past this many indices it stops counting their ones.
  static constexpr int kMostIndices = 32'768;
  // The limit on those that have another value than 1.
  static constexpr int kMostVaryingIndices = 8192;

  void Add(const KeyLists& record);
  void Merge(const pb::SparseValues& other);
  pb::SparseValues ToProto() const;

  // These three are for use after Merge().
  bool AreAllOnes() const;
  // False if every value is 1, or the records are normalized.
  bool NeedsScales() const;
  pb::SparseScales Scales() const;

 private:
  static constexpr int kBins = 48;

  struct Index {
    int field = 0;
    int64_t streak = 0;  // How many records have had it, from the first on and without a break.
    int64_t ones = 0;
    Spread others{kBins};
  };

  void Add(int field, Key key, float value);
  bool IsEverywhere(const Index& index) const { return index.streak == records_; }
  bool IsNormalized() const;
  // Whether a limit is passed that was not before.
  bool NoteOverflow();
  // Forgets what the limits leave no room for.
  void Trim();
  std::vector<Key> SortedKeys() const;

  int64_t records_ = 0;
  absl::flat_hash_map<Key, Index> indices_;
  int varying_ = 0;
  std::vector<Spread> fields_;  // The values other than 1 that `indices_` does not hold.
  bool too_many_ = false;
  bool too_many_vary_ = false;
};

}  // namespace shoal

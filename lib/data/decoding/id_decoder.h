#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "lib/data/decoding/cells.h"
#include "lib/data/decoding/column_lookup.h"

namespace shoal {

// Reads the features that are ids, as keys.
class IdDecoder {
 public:
  IdDecoder(const Features& features, ColumnLookup& find);

  // As in Decoder.
  void SkipKeys() { skips_keys_ = true; }
  void LimitKeys(size_t most) { most_keys_ = most; }
  void Observe(IdObserver observer, Observed which);

  const IdObserver& observer() const { return observer_; }

  void Decode(Cells& cells);

 private:
  struct Source {
    const pb::FeatureSpec* spec;
    std::string_view table;
    std::optional<pb::FeatureSpec::TimePart> part;
    std::vector<int> columns;
    int weights;
    uint64_t seed;
    MissingMarks missing;
    bool is_simple;  // A cell is one id, unless it turns out to be a list.
    bool is_observed = false;
    bool has_lists = false;  // In this batch.
  };

  static bool AreAllSingle(Cells& cells, const Source& source);
  // These two write a key for each record into every `stride`th place of `keys`.
  bool HashSingleIds(Cells& cells, const Source& source, Key* keys, size_t stride) const;
  void HashTimeParts(Cells& cells, const Source& source, Key* keys, size_t stride) const;
  void ObserveSingleIds(Cells& cells, const Source& source) const;

  void SpellOutLists(Cells& cells);

  // These fill `keys_` and `weights_`.
  void ReadCombinations(Cells& cells, size_t record, const Source& source);
  void CrossTexts(std::span<const Value> ids, const Source& source, ValueReader& values);
  void Weigh(Cells& cells, size_t record, const Source& source);
  void ReadMap(Cells& cells, size_t record, const Source& source);

  std::vector<Source> sources_;
  bool skips_keys_ = false;
  size_t most_keys_ = SIZE_MAX;
  IdObserver observer_;

  // Scratch.
  std::vector<Key> singles_;
  std::vector<Key> keys_;
  std::vector<Key> crossed_;
  std::vector<std::string> texts_;  // Of `keys_`, for an observer.
  std::vector<float> weights_;
  std::vector<std::pair<Key, float>> entries_;
};

// The same for libsvm and libffm, whose fields each become a list.
void DecodeSparseIds(Cells& cells, const IdObserver& observer);

}  // namespace shoal

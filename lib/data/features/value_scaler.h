#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "lib/data/features/bounds.h"
#include "proto/data.pb.h"
#include "shoal/model.h"

namespace shoal {

// Data whose values are all 1 has scales that are present but empty.
inline bool ScalesValues(const pb::Statistics& statistics) {
  return !statistics.sparse_scales().fields().empty();
}

// Brings libsvm and libffm values to the scales that SparseValues found.
class ValueScaler {
 public:
  struct Scale {
    static Scale Of(const pb::ValueScale& scale) {
      return {scale.has_bounds() ? Bounds::Of(scale.bounds()) : Bounds(), scale.center(),
              scale.scale()};
    }

    // Then the 0 that an absent index stands for becomes another value.
    bool is_centred() const { return center != 0; }

    float Apply(float value) const {
      return static_cast<float>((bounds.Apply(value) - center) / scale);
    }

    Bounds bounds;
    double center = 0;
    double scale = 1;
  };

  // A field that `scales` lacks keeps its values.
  ValueScaler(const pb::SparseScales& scales, size_t fields);

  // Takes a record's lists, one for each field. The centred indices that it lacks join the first.
  // The result is valid until the next call.
  KeyLists Apply(const KeyLists& record);

 private:
  struct Index {
    Scale scale;
    int centred = -1;  // Its place in `centred_`.
  };
  struct Centred {
    Key key;
    float if_absent;
    uint64_t last_record = 0;  // That had it.
  };

  float Scaled(size_t field, Key key, float value);

  absl::flat_hash_map<Key, Index> indices_;
  std::vector<Scale> fields_;
  std::vector<Centred> centred_;
  uint64_t records_ = 0;

  // Scratch.
  std::vector<float> scaled_;
  std::vector<Key> keys_;
  std::vector<uint32_t> ends_;
  std::vector<float> weights_;
};

}  // namespace shoal

#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "lib/core/ids.h"
#include "lib/data/bounds.h"
#include "proto/data.pb.h"

namespace shoal {

// Brings libsvm and libffm values to the scales that SparseValues found.
class ValueScaler {
 public:
  struct Scale {
    static Scale Of(const pb::ValueScale& scale) {
      return {scale.has_bounds() ? Bounds::Of(scale.bounds()) : Bounds(), scale.center(),
              scale.scale()};
    }

    float Apply(float value) const {
      return static_cast<float>((bounds.Apply(value) - center) / scale);
    }

    Bounds bounds;
    double center = 0;
    double scale = 1;
  };

  // A field that `scales` lacks keeps its values.
  ValueScaler(const pb::SparseScales& scales, size_t fields) {
    for (const pb::ValueScale& index : scales.indices()) indices_[index.key()] = Scale::Of(index);
    for (const pb::ValueScale& field : scales.fields()) fields_.push_back(Scale::Of(field));
    fields_.resize(fields);
  }

  float Scaled(size_t field, Key key, float value) const {
    if (const auto own = indices_.find(key); own != indices_.end()) return own->second.Apply(value);
    return value == 1 ? 1 : fields_[field].Apply(value);
  }

 private:
  absl::flat_hash_map<Key, Scale> indices_;
  std::vector<Scale> fields_;
};

}  // namespace shoal

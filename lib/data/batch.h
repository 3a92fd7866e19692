#pragma once

#include <span>
#include <vector>

#include "lib/core/ids.h"
#include "proto/data.pb.h"
#include "proto/spec.pb.h"

namespace shoal {

// The spec's features, one for each column, in the order in which a record holds them.
struct Features {
  struct Numeric {
    std::string column;
    pb::FeatureSpec::Transform transform;
  };

  explicit Features(const pb::DataSpec& data);

  std::vector<Numeric> numerics;
  std::vector<std::string> categoricals;
};

// A view of decoded records, each array record by record.
struct Batch {
  int size() const { return static_cast<int>(labels.size()); }

  std::span<const float> labels;
  std::span<const float> numerics;
  std::span<const Key> keys;
};

// Decoded records.
class Records {
 public:
  Records(const Features& features, size_t count);

  size_t size() const { return labels_.size(); }

  float& label(size_t record) { return labels_[record]; }
  std::span<float> numerics(size_t record) {
    return std::span(numerics_).subspan(record * numerics_each_, numerics_each_);
  }
  std::span<Key> keys(size_t record) {
    return std::span(keys_).subspan(record * keys_each_, keys_each_);
  }

  // Up to `count` records, from `first`.
  Batch Slice(size_t first, size_t count) const;

 private:
  size_t numerics_each_;
  size_t keys_each_;
  std::vector<float> labels_;
  std::vector<float> numerics_;
  std::vector<Key> keys_;
};

}  // namespace shoal

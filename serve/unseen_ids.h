#pragma once

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "serve/saved_model.h"

namespace shoal {

// Counts, for each feature, the ids for which a model has no row. A high share is how ids that are
// spelled otherwise than in training show themselves, since predictions only get quietly worse.
class UnseenIds {
 public:
  struct Count {
    std::string feature;
    int64_t ids = 0;
    int64_t unseen = 0;
  };

  // A custom model makes its own keys, so it has no counts.
  explicit UnseenIds(const SavedModel& model);

  // `keys` are the batch's by table, and `read` is what `weights` has for them.
  void Add(const Batch& batch, std::span<const KeySet> keys, const Parameters& read,
           const WeightSource& weights);
  void Merge(const UnseenIds& other);  // Of the same model.
  void Clear();

  const std::vector<Count>& counts() const { return counts_; }

  // Each feature's share, by its name.
  nlohmann::ordered_json ToJson() const;

  // Such as "user 12.5%, item 0.3%", highest first. Empty if every id has a row.
  std::string Describe() const;

 private:
  std::vector<Count> counts_;
};

}  // namespace shoal

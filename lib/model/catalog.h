#pragma once

#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "lib/data/decoding/raw_batch.h"
#include "lib/data/features/batch.h"
#include "proto/data.pb.h"

namespace shoal {

// The candidates that a retrieval job trains on: how often each occurs, and its features as they
// were first added. A candidate's id is a record's first tag. Threads may share one that no longer
// changes.
class Catalog {
 public:
  explicit Catalog(const ModelSettings& settings);

  size_t size() const { return all_.ids_size(); }
  std::optional<size_t> Find(Key id) const;
  const std::string& NameOf(size_t candidate) const {
    return all_.names(static_cast<int>(candidate));
  }

  // A candidate that `names` lacks gets an empty one.
  void Add(const Records& records, const TagNames& names = {});
  void Merge(const pb::Candidates& more);
  // The candidates keep their numbers, but take the features that `newer` has. New ones follow.
  Catalog UpdatedBy(const Catalog& newer) const;
  Catalog Without(const std::vector<bool>& unwanted) const;
  Catalog SortedById() const;

  // Up to `count` of them, from `first`.
  pb::Candidates Part(size_t first, size_t count) const;

  // Makes `batch` the same ones, as records whose queries are blank.
  void Fill(size_t first, size_t count, Records& batch) const;

  // Adds one of them to such a batch.
  void AddToBatch(size_t candidate, Records& batch) const;

  // Gives each record its candidate's features as the catalog has them, since those are what a
  // search would find. The record's own may give the answer away, as a local price does.
  Records Describe(const Records& records) const;

  // Gives a batch the labels that training on it needs. See Batch::labels.
  void Label(Records& batch) const;

 private:
  Catalog() = default;

  Catalog EmptyLikeThis() const;
  void AddFrom(const pb::Candidates& from, size_t candidate);
  // True if the id is new. Its features must then follow.
  bool Count(Key id, int64_t count);
  void CopyFeatures(const pb::Candidates& from, size_t candidate, pb::Candidates& to) const;
  void CopyNumerics(size_t candidate, std::span<float> of_record) const;

  size_t numerics_each_ = 0;
  std::vector<int> own_numerics_;
  std::vector<bool> is_own_list_;
  size_t own_lists_ = 0;
  pb::Candidates all_;
  absl::flat_hash_map<Key, int> places_;
  int64_t records_ = 0;
};

}  // namespace shoal

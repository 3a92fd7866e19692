#pragma once

#include <string>
#include <vector>

#include "lib/base/ids.h"
#include "proto/checkpoint.pb.h"

namespace shoal {

// Stands for the position of an item that only one of two models has.
inline constexpr int kUnmatched = -1;

// Which of a job's inputs and outputs are those of the model that it starts from.
struct FeatureMatch {
  // A feature, a label or a class.
  struct Item {
    std::string name;
    // Weights carry between items with the same meaning, such as a column and its transform.
    std::string meaning;
    // All of them, to tell apart two features with one meaning.
    std::string settings;
    int number = -1;  // Its position in Features::numerics(), if it is there.
    bool is_sequence = false;
    std::string table;
    std::vector<Key> bucket_keys;
  };

  // The items of one kind, each side in the order in which its model has them.
  struct List {
    // The position in `now` of each item of `before`, or kUnmatched if it is gone.
    std::vector<int> Targets() const;
    bool HasMatch() const;

    // An order of `now` that leaves as many items as it can where they were: a new one takes the
    // place of one that is gone, or else goes last. It is empty if `now` has that order.
    std::vector<int> OrderAsBefore() const;

    std::vector<Item> before;
    std::vector<Item> now;
    std::vector<int> sources;  // The position in `before` of each item of `now`, or kUnmatched.
  };

  FeatureMatch(const pb::CommitRecord& source, const pb::JobSpec& spec,
               const pb::Statistics& statistics);

  // The names of the features that only this job has, and that only the source has.
  std::vector<std::string> Added() const;
  std::vector<std::string> Removed() const;

  // The keys of the source's buckets that no feature has any more. Other ranges of the same
  // column get the same keys, and must not inherit these rows.
  std::vector<Key> StaleKeys() const;

  List numbers;
  List ids;      // With the buckets, or else the fields of libsvm and libffm.
  List outputs;  // They match by position if their number is the same and all names differ.
};

}  // namespace shoal

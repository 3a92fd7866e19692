#pragma once

#include <optional>

#include "lib/variables/variable_shape.h"
#include "sdk/client/connection.h"

namespace shoal {

// Where a row or a block of a call goes, and which of the call's rows it is.
struct Destination {
  int partition;
  Id id;
  size_t first_row;
  size_t rows;
};

// For each id, or without ids for each block. An error if the variable has no such rows.
absl::StatusOr<std::vector<Destination>> DestinationsOf(const pb::VariableSpec& spec,
                                                        const std::optional<Ids>& ids,
                                                        int partitions);

// Changes that are to be made together. Each is checked as it is added, and nothing is sent before
// Commit().
class Write {
 public:
  explicit Write(Connection& connection) : connection_(connection) {}

  // An assignment, a sum or a gradient.
  absl::Status Add(pb::Change::Operation operation, const pb::VariableSpec& spec,
                   const std::optional<Ids>& ids, const Tensor& values);
  absl::Status Add(const Gradients& gradients, const Optimizer& optimizer);
  // `change` has no rows yet.
  absl::Status AddForKeys(const pb::Change& change, const pb::VariableSpec& spec, const Ids& keys) {
    return Split(change, spec, keys, nullptr);
  }
  void AddEverywhere(pb::Change change, const std::string& variable);

  pb::Question::Commit& commit() { return commit_; }
  absl::StatusOr<pb::Answer> Commit();

 private:
  absl::Status Split(const pb::Change& change, const pb::VariableSpec& spec,
                     const std::optional<Ids>& ids, const Tensor* values);

  Connection& connection_;
  Session::Requests requests_;
  pb::Question::Commit commit_;
  size_t bytes_ = 0;
};

// An error if one call cannot carry so many.
absl::Status CheckBytes(double bytes);

}  // namespace shoal

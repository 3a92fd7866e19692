// Named tensors that live on the ps.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "shoal/tensor.h"

namespace shoal {

class Connection;

// A variable's first values. Draws depend on the job's seed, the name and the position alone.
struct Initializer {
  enum class Draw { kNone, kUniform, kTruncatedNormal };

  static Initializer Zeros() { return {}; }
  static Initializer Ones() { return Constant(1); }
  static Initializer Constant(double value) { return {.center = value}; }
  static Initializer Uniform(double radius, double center = 0) {
    return {Draw::kUniform, center, radius};
  }
  // What lies two deviations or more from the mean is drawn again.
  static Initializer TruncatedNormal(double deviation, double mean = 0) {
    return {Draw::kTruncatedNormal, mean, deviation};
  }
  // For an indexed variable.
  static Initializer Given(Tensor values) { return {.given = std::move(values)}; }

  Draw draw = Draw::kNone;
  double center = 0;
  double spread = 0;
  std::optional<Tensor> given = {};
};

enum class Kind {
  kIndexed,   // Its rows are numbered from 0.
  kHashed64,  // It has a row for any key, and the first extent of its shape is only a hint.
  kHashed128,
};

struct VariableSpec {
  std::string name;
  Type type = Type::kFloat32;
  Shape shape = {};
  Kind kind = Kind::kIndexed;
  Initializer initializer = {};
  bool trainable = true;  // If its type is a float.
  // If not, checkpoints leave it out, and a restore returns it to what its initializer draws.
  bool saved = true;
  // For a hashed one: the chance that a gradient, Add() or Create() gives an absent key its row.
  // Below 1, an absent key reads as zeros rather than as its first value.
  double admission = 1;
};

// A handle, from Client::Register() or Declare(). It is for its client's thread.
//
// A write happens once on every ps or on none, and any later pull sees it. A pull changes nothing.
class Variable {
 public:
  Variable() = default;

  const VariableSpec& spec() const { return *spec_; }
  const std::string& name() const { return spec_->name; }

  // A variable that has been initialized, by anyone or before a restart, keeps its values. Reset()
  // starts it afresh all the same, with its slots.
  absl::Status Initialize() const;
  absl::Status Reset() const;
  absl::StatusOr<bool> IsInitialized() const;

  // All of an indexed variable.
  absl::StatusOr<Tensor> Pull() const;
  absl::Status Assign(const Tensor& values) const;
  absl::Status Add(const Tensor& values) const;

  // A row for each id, in order. Assign() always gives an absent key its row.
  absl::StatusOr<Tensor> Pull(const Ids& ids) const;
  absl::Status Assign(const Ids& ids, const Tensor& rows) const;
  absl::Status Add(const Ids& ids, const Tensor& rows) const;

  // What optimizers and marks keep beside each row, such as "accumulator". A row that has none of
  // it yet reads as its first value. Without ids, all rows of an indexed variable.
  absl::StatusOr<std::vector<std::string>> Slots() const;
  absl::StatusOr<Tensor> PullSlot(const std::string& slot,
                                  const std::optional<Ids>& ids = {}) const;

  // The rest is for hashed variables.

  // Gives absent keys their first values.
  absl::Status Create(const Ids& keys) const;
  absl::StatusOr<int64_t> CountKeys() const;

  // Sets an int64 slot, which starts at 0, in the rows of those keys that have one.
  absl::Status Mark(const Ids& keys, const std::string& slot, int64_t value) const;

  // Deletes each row, with its slots, for which a pattern such as "i>seen" holds. A pattern is
  // `i` or `d`, one of == != < <= > >=, and a slot that has one value for each row.
  absl::Status Filter(const std::string& pattern, int64_t i, double d = 0) const;

 private:
  friend class Client;
  Variable(std::shared_ptr<Connection> connection, std::shared_ptr<const VariableSpec> spec)
      : connection_(std::move(connection)), spec_(std::move(spec)) {}

  std::shared_ptr<Connection> connection_;
  std::shared_ptr<const VariableSpec> spec_;
};

}  // namespace shoal

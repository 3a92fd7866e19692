// Embedding look-ups, and their gradients.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "shoal/client.h"

namespace shoal {

// A list of keys for each sample.
struct Bags {
  Ids keys;
  std::vector<int64_t> ends;         // Where each sample's keys end.
  std::vector<double> weights = {};  // One for each key. Empty for ones.
};

// A bag's weighted sum is divided by 1, by its number of keys, or by the root of that.
enum class Combiner { kSum, kMean, kSqrtN };

// What one batch has read. Each key is pulled once, however many look-ups name it.
class Tape {
 public:
  explicit Tape(Client& client) : client_(client) {}

  absl::StatusOr<Tensor> Pull(const Variable& variable);
  absl::StatusOr<std::vector<Tensor>> Pull(std::span<const Client::Rows> wanted);

  // A row for each id, or for each bag. An empty bag gives zeros.
  absl::StatusOr<Tensor> LookUp(const Variable& variable, const Ids& ids);
  absl::StatusOr<Tensor> LookUp(const Variable& variable, const Bags& bags,
                                Combiner combiner = Combiner::kSum);

  // Given the gradient of each look-up's result, in order, adds one entry for each variable: the
  // rows of all its look-ups, unmerged. After an error `gradients` is as it was.
  absl::Status Backward(std::span<const Tensor> of_look_ups, Gradients& gradients) const;

  // To report with: nothing that has been read is older.
  int64_t version() const { return version_.value_or(client_.version()); }

 private:
  struct Use {
    Id key;
    size_t sample;
    double weight;
  };
  struct LookedUp {
    std::string variable;
    Type type;
    Shape shape;  // Of the result.
    std::vector<Use> uses;
  };

  absl::StatusOr<Tensor> Read(const Client::Rows& rows);
  absl::StatusOr<Tensor> Combine(const Variable& variable, size_t samples, std::vector<Use> uses);

  Client& client_;
  std::optional<int64_t> version_;
  std::map<std::string, std::map<Id, std::vector<double>>> rows_;  // By variable.
  std::vector<LookedUp> look_ups_;
};

// Computes one batch's gradients and reports them. While they are not accepted, it computes them
// again on a new tape, 64 times at most. Returns the version afterwards.
absl::StatusOr<int64_t> Minimize(Client& client, const Optimizer& optimizer,
                                 const std::function<absl::StatusOr<Gradients>(Tape&)>& compute);

}  // namespace shoal

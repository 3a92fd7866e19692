// The area under the ROC curve, from counts at 200 thresholds.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shoal/client.h"

namespace shoal {

// True positives, false positives, true negatives and false negatives, each int64 [200]. Counts of
// several batches add up. A label within 1e-6 of 1 is positive.
absl::StatusOr<std::vector<Tensor>> CountAtThresholds(std::span<const float> labels,
                                                      std::span<const float> predictions);

// Absent unless both classes have been counted.
std::optional<double> AucOf(std::span<const Tensor> counts);

// Such counts on the ps, over all batches and workers until Reset(). Checkpoints leave them out.
class StreamingAuc {
 public:
  // Its variables are NAME/tp, NAME/fp, NAME/tn and NAME/fn. `client` must outlive it.
  static absl::StatusOr<StreamingAuc> Open(Client& client, const std::string& name);

  absl::Status Add(std::span<const float> labels, std::span<const float> predictions);
  absl::StatusOr<std::optional<double>> Value();
  absl::Status Reset();

 private:
  explicit StreamingAuc(Client& client) : client_(&client) {}

  Client* client_;
  std::vector<Variable> counts_;
};

}  // namespace shoal

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "serve/saved_model.h"

// The messages of the Open Inference Protocol over REST. Each input is a column, with a value or a
// row of them for each record, and the one output has the predictions.
namespace shoal {

struct InferRequest {
  // The tensors' values may follow the JSON as bytes, which is how most clients send them. With
  // `has_only_lists`, a row of one value is a list too.
  static absl::StatusOr<InferRequest> Parse(std::string_view body, bool has_only_lists,
                                            size_t most_records);

  std::string Answer(const std::string& model, int64_t version, size_t outputs,
                     std::span<const float> predictions) const;

  std::string records;  // As a body for /v1/predict.
  std::optional<std::string> id;
};

std::string DescribeInferenceServer();
std::string DescribeInferenceModel(const std::string& name, int64_t version,
                                   const SavedModel& saved);

}  // namespace shoal

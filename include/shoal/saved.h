// Reading a job's output, with no job running. `checkpoint` is "" for the final model, "latest", a
// checkpoint's number, or a name given to Client::Save().
#pragma once

#include <string>
#include <vector>

#include "shoal/model.h"
#include "shoal/tensor.h"

namespace shoal {

// With a model that was trained on tasks: float32 [records, outputs], in the files' order. A bad
// record that is allowed gets NaN.
absl::StatusOr<Tensor> PredictFiles(const std::string& output, const ModelFactory& make_model,
                                    const std::vector<std::string>& files,
                                    const std::string& checkpoint = "");

struct TextOptions {
  std::string checkpoint = "latest";
  bool with_slots = false;  // As NAME&SLOT.
};

// Writes a file for each of a program's variables, or for all if none is named, with & for each /
// of its name. An indexed one is a line of values, and a hashed one has a line for each key: its
// one or two halves, and then its values. Commas go between.
absl::Status ConvertToText(const std::string& output, const std::vector<std::string>& variables,
                           const std::string& folder, const TextOptions& options = {});

}  // namespace shoal

#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "serve/web/responder.h"

namespace shoal {

// A saved model that answers several threads at once.
class ServedModel {
 public:
  static absl::StatusOr<std::unique_ptr<ServedModel>> Create(SavedModel saved,
                                                             const ModelFactory& make_model,
                                                             int threads);
  explicit ServedModel(SavedModel saved) : saved_(std::move(saved)) {}

  const SavedModel& saved() const { return saved_; }

  // Which model this is, and what it takes and gives, in JSON.
  std::string Describe() const;

  // As in Responder.
  absl::StatusOr<Responder::Answer> Respond(std::string_view body);

 private:
  const SavedModel saved_;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<std::unique_ptr<Responder>> idle_;
};

}  // namespace shoal

#pragma once

#include <memory>
#include <vector>

#include "lib/base/mutex.h"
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
  // Waits until a responder is free.
  std::unique_ptr<Responder> TakeIdle();

  const SavedModel saved_;
  Mutex mutex_;
  ConditionVariable returned_;
  std::vector<std::unique_ptr<Responder>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace shoal

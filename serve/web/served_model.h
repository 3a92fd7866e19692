#pragma once

#include <memory>
#include <vector>

#include "lib/base/mutex.h"
#include "serve/web/responder.h"

namespace shoal {

// A model that answers several threads at once, and can follow its job's checkpoints meanwhile.
class ServedModel {
 public:
  // It has no weights, and cannot answer, until Update() has succeeded.
  static absl::StatusOr<std::unique_ptr<ServedModel>> Create(const pb::CommitRecord& commit_record,
                                                             const ModelFactory& make_model,
                                                             int threads);
  explicit ServedModel(SavedModel saved) : saved_(std::move(saved)), weights_(saved_.config()) {}

  // Whether the commit record is of the same model, with other weights at most.
  bool Fits(const pb::CommitRecord& commit_record) const;
  // As in LiveWeights.
  absl::Status Update(const Output& output, const pb::CommitRecord& commit_record) {
    return weights_.Update(output, commit_record);
  }

  const SavedModel& saved() const { return saved_; }

  // Which model this is, and what it takes and gives, in JSON.
  std::string Describe() const;

  // As in Responder.
  absl::StatusOr<Responder::Answer> Respond(std::string_view body);

 private:
  // Waits until a responder is free.
  std::unique_ptr<Responder> TakeIdle();

  const SavedModel saved_;
  LiveWeights weights_;
  Mutex mutex_;
  ConditionVariable returned_;
  std::vector<std::unique_ptr<Responder>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace shoal

#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "lib/base/mutex.h"
#include "serve/web/live_weights.h"
#include "serve/web/responder.h"
#include "serve/web/retriever.h"

namespace shoal {

// One job's model in a server, with a responder for each thread. Thread-safe, but for the methods
// that give it weights.
class ServedModel {
 public:
  // `saved` has no weights, and neither has this until one of the next two succeeds.
  static absl::StatusOr<std::unique_ptr<ServedModel>> Create(SavedModel saved,
                                                             const ModelFactory& make_model,
                                                             int threads);
  explicit ServedModel(SavedModel saved) : saved_(std::move(saved)), live_(saved_.config()) {}

  absl::Status Update(const Output& output, const pb::CommitRecord& commit_record);
  absl::Status MapExport(const std::string& folder, const pb::ExportedModel& exported);

  // Whether that is of the same model, so that only its weights need to change.
  bool Fits(const pb::CommitRecord& commit_record) const;

  const SavedModel& saved() const { return saved_; }
  // An update waits for those who hold earlier ones, so hold them briefly.
  std::shared_ptr<const ServedWeights> weights() const;
  // The candidates that every search has to compare, since their index has yet to catch up.
  size_t CountLooseCandidates() const {
    return retriever_ ? retriever_->Current().index->CountLoose() : 0;
  }

  std::string Describe() const;

  // As in Responder.
  absl::StatusOr<Responder::Answer> Respond(Responder::Ask ask, std::string_view body,
                                            const std::string& name);

 private:
  std::unique_ptr<Responder> TakeIdle();

  SavedModel saved_;
  LiveWeights live_;
  std::shared_ptr<const ServedWeights> mapped_;  // Of an export, in place of those.
  std::unique_ptr<Retriever> retriever_;

  Mutex mutex_;
  ConditionVariable returned_;
  std::vector<std::unique_ptr<Responder>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace shoal

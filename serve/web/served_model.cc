#include "serve/web/served_model.h"

#include <nlohmann/json.hpp>

#include <google/protobuf/util/message_differencer.h>
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "serve/identity.h"

namespace shoal {

absl::StatusOr<std::unique_ptr<ServedModel>> ServedModel::Create(
    const pb::CommitRecord& commit_record, const ModelFactory& make_model, int threads) {
  SHOAL_ASSIGN_OR_RETURN(SavedModel saved, SavedModel::WithoutWeights(commit_record));
  auto served = std::make_unique<ServedModel>(std::move(saved));
  for (int i = 0; i < threads; ++i) {
    const MutexLock lock(served->mutex_);
    SHOAL_ASSIGN_OR_RETURN(served->idle_.emplace_back(),
                           Responder::Create(served->saved_, make_model));
  }
  return served;
}

bool ServedModel::Fits(const pb::CommitRecord& commit_record) const {
  return commit_record.job_id() == saved_.commit_record().job_id() &&
         google::protobuf::util::MessageDifferencer::Equals(commit_record.blueprint(),
                                                            saved_.commit_record().blueprint());
}

std::string ServedModel::Describe() const {
  const Features features(saved_.spec());
  nlohmann::ordered_json facts = IdentityOf(saved_);
  const std::shared_ptr<const LiveWeights::Version> weights = weights_.Current();
  const pb::Checkpoint& checkpoint = weights->facts().checkpoint;
  facts["name"] = weights->facts().job;
  facts["modelVersion"] = VersionOf(checkpoint);
  facts["checkpoint"] = checkpoint.number();
  facts["time"] = checkpoint.time();
  facts["columns"] = features.is_sparse() ? std::vector<std::string>{"field", "index", "value"}
                                          : features.Columns(Labels::kIgnored);
  facts["outputs"] = saved_.OutputNames();
  return Dump(facts) + "\n";
}

std::unique_ptr<Responder> ServedModel::TakeIdle() {
  const MutexLock lock(mutex_);
  while (idle_.empty()) returned_.wait(mutex_);
  std::unique_ptr<Responder> responder = std::move(idle_.back());
  idle_.pop_back();
  return responder;
}

absl::StatusOr<Responder::Answer> ServedModel::Respond(std::string_view body) {
  std::unique_ptr<Responder> responder = TakeIdle();
  absl::StatusOr<Responder::Answer> answer = responder->Respond(body, *weights_.Current());
  const MutexLock lock(mutex_);
  idle_.push_back(std::move(responder));
  returned_.notify_one();
  return answer;
}

}  // namespace shoal

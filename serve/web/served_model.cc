#include "serve/web/served_model.h"

#include <nlohmann/json.hpp>

#include <google/protobuf/util/message_differencer.h>
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/checkpoint/kept_ids.h"
#include "serve/identity.h"
#include "serve/web/mapped_weights.h"

namespace shoal {

absl::StatusOr<std::unique_ptr<ServedModel>> ServedModel::Create(SavedModel saved,
                                                                 const ModelFactory& make_model,
                                                                 int threads) {
  auto served = std::make_unique<ServedModel>(std::move(saved));
  if (IsRetrieval(served->saved_.spec())) {
    SHOAL_ASSIGN_OR_RETURN(Scorer scorer, Scorer::Create(served->saved_, make_model));
    served->retriever_ = std::make_unique<Retriever>(
        served->saved_, std::move(scorer), [model = served.get()] { return model->weights(); });
  }
  for (int i = 0; i < threads; ++i) {
    const MutexLock lock(served->mutex_);
    SHOAL_ASSIGN_OR_RETURN(served->idle_.emplace_back(),
                           Responder::Create(served->saved_, make_model, served->retriever_.get()));
  }
  return served;
}

absl::Status ServedModel::Update(const Output& output, const pb::CommitRecord& commit_record) {
  std::optional<Retriever::News> news;
  if (ListsCandidatesAsTheyCome(commit_record)) {
    SHOAL_ASSIGN_OR_RETURN(news, retriever_->ReadNews(output, commit_record));
  }
  SHOAL_RETURN_IF_ERROR(live_.Update(output, commit_record));
  if (news) retriever_->Take(*std::move(news));
  return retriever_ ? retriever_->Start() : absl::OkStatus();
}

absl::Status ServedModel::MapExport(const std::string& folder, const pb::ExportedModel& exported) {
  SHOAL_ASSIGN_OR_RETURN(mapped_, MappedWeights::Open(folder, exported, saved_));
  return retriever_ ? retriever_->Start() : absl::OkStatus();
}

std::shared_ptr<const ServedWeights> ServedModel::weights() const {
  return mapped_ ? mapped_ : live_.Current();
}

bool ServedModel::Fits(const pb::CommitRecord& commit_record) const {
  return commit_record.job_id() == saved_.commit_record().job_id() &&
         google::protobuf::util::MessageDifferencer::Equals(commit_record.blueprint(),
                                                            saved_.commit_record().blueprint());
}

std::string ServedModel::Describe() const {
  const Features features(saved_.spec());
  nlohmann::ordered_json facts = IdentityOf(saved_);
  const std::shared_ptr<const ServedWeights> served = weights();
  const pb::Checkpoint& checkpoint = served->facts().checkpoint;
  facts["name"] = served->facts().job;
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

absl::StatusOr<Responder::Answer> ServedModel::Respond(Responder::Ask ask, std::string_view body,
                                                       const std::string& name) {
  std::unique_ptr<Responder> responder = TakeIdle();
  absl::StatusOr<Responder::Answer> answer = responder->Respond(ask, body, *weights(), name);
  const MutexLock lock(mutex_);
  idle_.push_back(std::move(responder));
  returned_.notify_one();
  return answer;
}

}  // namespace shoal

#include "serve/web/served_model.h"

#include <nlohmann/json.hpp>

#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "serve/identity.h"

namespace shoal {

absl::StatusOr<std::unique_ptr<ServedModel>> ServedModel::Create(SavedModel saved,
                                                                 const ModelFactory& make_model,
                                                                 int threads) {
  auto served = std::make_unique<ServedModel>(std::move(saved));
  for (int i = 0; i < threads; ++i) {
    const MutexLock lock(served->mutex_);
    SHOAL_ASSIGN_OR_RETURN(served->idle_.emplace_back(),
                           Responder::Create(served->saved_, make_model));
  }
  return served;
}

std::string ServedModel::Describe() const {
  const Features features(saved_.spec());
  nlohmann::ordered_json facts = IdentityOf(saved_);
  facts["time"] = saved_.commit_record().checkpoint().time();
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
  absl::StatusOr<Responder::Answer> answer = responder->Respond(body);
  const MutexLock lock(mutex_);
  idle_.push_back(std::move(responder));
  returned_.notify_one();
  return answer;
}

}  // namespace shoal

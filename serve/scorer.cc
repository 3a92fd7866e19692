#include "serve/scorer.h"

#include "lib/base/status.h"
#include "lib/model/calling.h"
#include "lib/model/network.h"

namespace shoal {

absl::StatusOr<Scorer> Scorer::Create(const SavedModel& saved, const ModelFactory& make_model) {
  if (!saved.spec().has_data())
    return Invalid("that job has no spec.data, so nothing says how to read a file for it");
  SHOAL_ASSIGN_OR_RETURN(std::unique_ptr<Model> model,
                         MakeModelFor(saved.layout(), make_model, saved.settings()));
  return Scorer(saved, std::move(model));
}

Scorer::Scorer(const SavedModel& saved, std::unique_ptr<Model> model)
    : saved_(saved),
      source_(&saved),
      objective_(saved.objective()),
      model_(std::move(model)),
      keys_(saved.config().tables()),
      weights_{.tables = std::vector<std::vector<float>>(keys_.size()), .dense = saved.dense()},
      unseen_ids_(saved) {}

void Scorer::Use(const WeightSource& source, bool has_same_dense) {
  source_ = &source;
  if (!has_same_dense) weights_.dense = source.dense();
}

absl::StatusOr<std::span<const float>> Scorer::Score(const Batch& batch, bool has_context) {
  SHOAL_ASSIGN_OR_RETURN(const std::span<const float> scores, Run(batch, has_context));
  if (objective_.task != Objective::Task::kRetrieval) return scores;
  dots_.resize(batch.size());
  for (size_t record = 0; record < dots_.size(); ++record) {
    const size_t dim = scores.size() / dots_.size() / 2;
    const float* const query = &scores[2 * record * dim];
    dots_[record] = saved_.config().kernels().dot(query, query + dim, dim);
  }
  return dots_;
}

absl::StatusOr<size_t> Scorer::EmbedCandidates(const Batch& batch, std::vector<float>& vectors) {
  SHOAL_ASSIGN_OR_RETURN(const std::span<const float> pairs, Run(batch));
  const size_t dim = pairs.size() / batch.size() / 2;
  for (size_t at = dim; at < pairs.size(); at += 2 * dim)
    vectors.insert(vectors.end(), &pairs[at], &pairs[at] + dim);
  return dim;
}

absl::StatusOr<std::span<const float>> Scorer::Run(const Batch& batch, bool has_context) {
  FindKeys(*model_, batch, saved_.config().partitions(), keys_, weights_);
  for (int t = 0; t < std::ssize(keys_); ++t) source_->Read(t, keys_[t], weights_.tables[t]);
  unseen_ids_.Add(batch, keys_, weights_, *source_);
  if (auto* const built_in = dynamic_cast<Network*>(model_.get());
      has_context && built_in != nullptr)
    return built_in->ScoreInContext(batch, weights_);
  return CheckedScores(*model_, objective_, batch, weights_);
}

}  // namespace shoal

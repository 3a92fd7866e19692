#pragma once

#include <functional>
#include <memory>
#include <thread>

#include "serve/scorer.h"
#include "serve/web/candidate_index.h"
#include "serve/web/served_weights.h"

namespace shoal {

// A retrieval model's candidates in a server. A thread of its own keeps their index up with the
// weights that are served.
class Retriever {
 public:
  using CurrentWeights = std::function<std::shared_ptr<const ServedWeights>()>;

  // `saved` has a catalog, and must outlive it. Nothing is found before Start().
  Retriever(const SavedModel& saved, Scorer scorer, CurrentWeights weights);

  // Call it once there are weights. It returns when a search can be made.
  absl::Status Start();

  const CandidateIndex& index() const { return index_; }

 private:
  absl::Status Embed(const std::stop_token& stop);
  void KeepUp(const std::stop_token& stop);

  const Catalog& catalog_;
  const CurrentWeights weights_;
  Scorer scorer_;
  Records records_;
  CandidateIndex index_;
  uint64_t embedded_update_ = 0;
  std::jthread thread_;
};

}  // namespace shoal

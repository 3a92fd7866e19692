#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <thread>

#include "serve/scorer.h"
#include "serve/web/candidate_index.h"
#include "serve/web/served_weights.h"

namespace shoal {

// A retrieval model's candidates in a server. A thread of its own keeps their index up with the
// weights that are served, and with the candidates that a stream brings.
class Retriever {
 public:
  using CurrentWeights = std::function<std::shared_ptr<const ServedWeights>()>;

  // What one request searches. The index may already have candidates beyond the catalog's.
  struct Candidates {
    std::shared_ptr<const Catalog> catalog;
    std::shared_ptr<CandidateIndex> index;
  };

  // A stream's candidates that are new or have come again, or else all that it has.
  struct News {
    Catalog catalog;
    bool is_all;
    int64_t era;
    int64_t next_split;
  };

  // `saved` must outlive it. Nothing is found before Start().
  Retriever(const SavedModel& saved, Scorer scorer, CurrentWeights weights);

  // These three are for one thread. News is taken only once its checkpoint's weights are served, so
  // that no candidate seems to have lost a row that it has yet to get.
  absl::StatusOr<News> ReadNews(const Output& output, const pb::CommitRecord& commit_record) const;
  void Take(News news);
  // Call it once there are weights. It returns when a search can be made.
  absl::Status Start();

  Candidates Current() const;

 private:
  bool IsBehind() const;
  // Brings `next_` up to date, but for its vectors. Returns which of its candidates are evicted.
  std::vector<bool> UpdateCatalog();
  absl::Status Refresh(const std::stop_token& stop);
  void KeepUp(const std::stop_token& stop);

  const SavedModel& saved_;
  const CurrentWeights weights_;
  // How far the news that it has taken goes.
  std::optional<int64_t> era_;
  int64_t next_split_ = 0;

  mutable Mutex mutex_;
  std::optional<News> news_ ABSL_GUARDED_BY(mutex_);
  Candidates current_ ABSL_GUARDED_BY(mutex_);

  // These are the thread's.
  Scorer scorer_;
  Records records_;
  Candidates next_;
  uint64_t embedded_update_ = 0;
  std::jthread thread_;
};

}  // namespace shoal

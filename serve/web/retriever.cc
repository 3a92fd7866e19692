#include "serve/web/retriever.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/kept_ids.h"

namespace shoal {

Retriever::Retriever(const SavedModel& saved, Scorer scorer, CurrentWeights weights)
    : saved_(saved),
      weights_(std::move(weights)),
      scorer_(std::move(scorer)),
      records_(Transformer(Features(saved.spec()), saved.statistics()).NewRecords()),
      next_{saved.catalog() ? saved.catalog() : std::make_shared<Catalog>(saved.settings()),
            std::make_shared<CandidateIndex>(saved.config().kernels())} {}

absl::StatusOr<Retriever::News> Retriever::ReadNews(const Output& output,
                                                    const pb::CommitRecord& commit_record) const {
  const pb::Checkpoint& checkpoint = commit_record.checkpoint();
  const auto& files = commit_record.id_files();
  const auto end = static_cast<int64_t>(files.empty() ? 0 : files.rbegin()->attempt());
  const bool is_all = era_ != checkpoint.era() || end < next_split_;
  SHOAL_ASSIGN_OR_RETURN(Catalog catalog,
                         ReadStreamCandidates(output, commit_record, is_all ? 0 : next_split_));
  return News{std::move(catalog), is_all, checkpoint.era(), end};
}

void Retriever::Take(News news) {
  era_ = news.era;
  next_split_ = news.next_split;
  if (!news.is_all && news.catalog.size() == 0) return;
  std::optional<News> earlier;
  {
    const MutexLock lock(mutex_);
    earlier.swap(news_);
  }
  if (earlier && !news.is_all) {
    news.catalog = earlier->catalog.UpdatedBy(news.catalog);
    news.is_all = earlier->is_all;
  }
  const MutexLock lock(mutex_);
  news_ = std::move(news);
}

absl::Status Retriever::Start() {
  if (thread_.joinable()) return absl::OkStatus();
  SHOAL_RETURN_IF_ERROR(Refresh({}));
  thread_ = std::jthread([this](const std::stop_token& stop) { KeepUp(stop); });
  return absl::OkStatus();
}

Retriever::Candidates Retriever::Current() const {
  const MutexLock lock(mutex_);
  return current_;
}

bool Retriever::IsBehind() const {
  if (weights_()->facts().update != embedded_update_) return true;
  const MutexLock lock(mutex_);
  return news_.has_value();
}

std::vector<bool> Retriever::UpdateCatalog() {
  const auto start_over = [this](Catalog catalog) {
    next_ = {std::make_shared<Catalog>(std::move(catalog)),
             std::make_shared<CandidateIndex>(saved_.config().kernels())};
  };
  std::optional<News> news;
  {
    const MutexLock lock(mutex_);
    news.swap(news_);
  }
  if (news && news->is_all) {
    start_over(std::move(news->catalog));
  } else if (news) {
    next_.catalog = std::make_shared<Catalog>(next_.catalog->UpdatedBy(news->catalog));
  }
  std::vector<bool> evicted = FindEvicted(*next_.catalog, saved_.spec(),
                                          [this](Key key) { return weights_()->HasRow(key); });
  // A graph gives no room back, so it is made anew once most of it is of no use.
  if (2 * std::ranges::count(evicted, true) <= std::ssize(evicted)) return evicted;
  start_over(next_.catalog->Without(evicted));
  return {};
}

// An update waits for whoever holds older weights, so each batch takes them anew. The vectors only
// choose among the candidates, and a request scores its choice with its own weights.
absl::Status Retriever::Refresh(const std::stop_token& stop) {
  embedded_update_ = weights_()->facts().update;
  std::vector<bool> evicted = UpdateCatalog();
  const Catalog& catalog = *next_.catalog;
  std::vector<float> vectors;
  size_t dim = 1;
  uint64_t last_update = 0;
  for (size_t first = 0; first < catalog.size(); first += Scorer::kBatchSize) {
    if (stop.stop_requested()) return absl::OkStatus();
    catalog.Fill(first, Scorer::kBatchSize, records_);
    const std::shared_ptr<const ServedWeights> weights = weights_();
    const uint64_t update = weights->facts().update;
    scorer_.Use(*weights, /*has_same_dense=*/std::exchange(last_update, update) == update);
    SHOAL_ASSIGN_OR_RETURN(dim, scorer_.EmbedCandidates(records_.batch(), vectors));
    vectors.reserve(catalog.size() * dim);
  }
  next_.index->Update(std::move(vectors), dim, std::move(evicted));
  Candidates fresh = next_;  // The old ones are freed outside the lock.
  const MutexLock lock(mutex_);
  std::swap(current_, fresh);
  return absl::OkStatus();
}

void Retriever::KeepUp(const std::stop_token& stop) {
  constexpr int kLinkingPerEmbedding = 4;  // In time. Otherwise a busy job would leave it none.
  absl::Time not_before = absl::InfinitePast();
  while (!stop.stop_requested()) {
    if (const absl::Time now = Now(); now >= not_before && IsBehind()) {
      if (const absl::Status embedded = Refresh(stop); !embedded.ok())
        LogWarning("the candidates keep their old vectors: %s", Printable(MessageOf(embedded)));
      not_before = Now() + kLinkingPerEmbedding * (Now() - now);
    }
    if (!next_.index->LinkNext()) Pause(absl::Milliseconds(20), stop);
  }
}

}  // namespace shoal

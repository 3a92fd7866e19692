#include "serve/web/retriever.h"

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {

Retriever::Retriever(const SavedModel& saved, Scorer scorer, CurrentWeights weights)
    : catalog_(*saved.catalog()),
      weights_(std::move(weights)),
      scorer_(std::move(scorer)),
      records_(Transformer(Features(saved.spec()), saved.statistics()).NewRecords()),
      index_(saved.config().kernels()) {}

absl::Status Retriever::Start() {
  if (thread_.joinable()) return absl::OkStatus();
  SHOAL_RETURN_IF_ERROR(Embed({}));
  thread_ = std::jthread([this](const std::stop_token& stop) { KeepUp(stop); });
  return absl::OkStatus();
}

// An update waits for whoever holds older weights, so each batch takes them anew. The vectors only
// choose among the candidates, and a request scores its choice with its own weights.
absl::Status Retriever::Embed(const std::stop_token& stop) {
  embedded_update_ = weights_()->facts().update;
  std::vector<float> vectors;
  size_t dim = 1;
  uint64_t last_update = 0;
  for (size_t first = 0; first < catalog_.size(); first += Scorer::kBatchSize) {
    if (stop.stop_requested()) return absl::OkStatus();
    catalog_.Fill(first, Scorer::kBatchSize, records_);
    const std::shared_ptr<const ServedWeights> weights = weights_();
    const uint64_t update = weights->facts().update;
    scorer_.Use(*weights, /*has_same_dense=*/std::exchange(last_update, update) == update);
    SHOAL_ASSIGN_OR_RETURN(const std::span<const float> pairs, scorer_.Run(records_.batch()));
    dim = pairs.size() / records_.size() / 2;
    vectors.reserve(catalog_.size() * dim);
    for (size_t i = 0; i < records_.size(); ++i)
      std::ranges::copy(pairs.subspan((2 * i + 1) * dim, dim), std::back_inserter(vectors));
  }
  index_.Update(std::move(vectors), dim);
  return absl::OkStatus();
}

void Retriever::KeepUp(const std::stop_token& stop) {
  constexpr int kLinkingPerEmbedding = 4;  // In time. Otherwise a busy job would leave it none.
  absl::Time not_before = absl::InfinitePast();
  while (!stop.stop_requested()) {
    if (const absl::Time now = Now();
        now >= not_before && weights_()->facts().update != embedded_update_) {
      if (const absl::Status embedded = Embed(stop); !embedded.ok())
        LogWarning("the candidates keep their old vectors: %s", Printable(MessageOf(embedded)));
      not_before = Now() + kLinkingPerEmbedding * (Now() - now);
    }
    if (!index_.LinkNext()) Pause(absl::Milliseconds(20), stop);
  }
}

}  // namespace shoal

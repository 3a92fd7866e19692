#pragma once

#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "serve/scorer.h"
#include "serve/web/retriever.h"

// The request and the answer of /v1/retrieve.
namespace shoal {

struct RetrievalRequest {
  static constexpr size_t kMostCandidates = 10'000;  // To return, and to leave out.

  // `saved` has a catalog. The result points into `text`.
  static absl::StatusOr<RetrievalRequest> Parse(std::string_view text, const SavedModel& saved,
                                                const Catalog& catalog);

  std::string_view query;  // A JSON object.
  size_t k = 10;
  absl::flat_hash_set<size_t> excluded;  // By their places in the catalog.
};

// Ends an answer with the candidates for a query's vector. `records` is scratch.
absl::Status AppendBestCandidates(const RetrievalRequest& request, std::span<const float> query,
                                  const SavedModel& saved, const Retriever::Candidates& candidates,
                                  Scorer& scorer, Records& records, std::string& json);

}  // namespace shoal

#include "serve/web/retrieval.h"

#include <nlohmann/json.hpp>

#include "absl/strings/numbers.h"
#include "lib/base/hash.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/values/value_reader.h"
#include "serve/web/json_text.h"

namespace shoal {
namespace {

// An id that is no candidate is left out already.
absl::Status ReadExcluded(std::string_view list, const SavedModel& saved, const Catalog& catalog,
                          absl::flat_hash_set<size_t>& excluded) {
  if (list == "null") return absl::OkStatus();
  const auto refusal = [] { return Invalid("exclude: must be a list of ids, as text or numbers"); };
  if (!SkipSign('[', list)) return refusal();
  ValueReader values(RulesOf(saved.spec().data()));
  for (size_t count = 0; !SkipSign(']', list); ++count) {
    if (count > 0 && !SkipSign(',', list)) return refusal();
    SHOAL_ASSIGN_OR_RETURN(const std::string_view text, TakeJsonValue(list));
    const auto id = nlohmann::json::parse(text, nullptr, false);
    if (!id.is_string() && !id.is_number()) return refusal();
    // A number goes by its digits, of which it may have more than a double holds.
    const Value value = Value::Text(id.is_string() ? id.get_ref<const std::string&>() : text);
    if (const auto place = catalog.Find(HashBytes(values.Id(value)))) excluded.insert(*place);
  }
  if (!list.empty()) return refusal();
  if (excluded.size() <= RetrievalRequest::kMostCandidates) return absl::OkStatus();
  return Error(absl::StatusCode::kResourceExhausted, "exclude: has more than %s",
               Counted(RetrievalRequest::kMostCandidates, "candidate"));
}

}  // namespace

absl::StatusOr<RetrievalRequest> RetrievalRequest::Parse(std::string_view text,
                                                         const SavedModel& saved,
                                                         const Catalog& catalog) {
  SHOAL_ASSIGN_OR_RETURN(auto fields, SplitRequest(text, {"query", "k", "exclude"}));
  RetrievalRequest request{.query = fields["query"]};
  if (!request.query.starts_with('{'))
    return Invalid("the request needs \"query\", an object with the query's columns");
  if (fields.contains("k") && (!absl::SimpleAtoi(std::string(fields["k"]), &request.k) ||
                               request.k == 0 || request.k > kMostCandidates)) {
    return Invalid("k: must be a whole number from 1 to %s, but is %s", WithCommas(kMostCandidates),
                   Quoted(fields["k"]));
  }
  if (fields.contains("exclude"))
    SHOAL_RETURN_IF_ERROR(ReadExcluded(fields["exclude"], saved, catalog, request.excluded));
  return request;
}

absl::Status AppendBestCandidates(const RetrievalRequest& request, std::span<const float> query,
                                  const SavedModel& saved, const Retriever::Candidates& candidates,
                                  Scorer& scorer, Records& records, std::string& json) {
  // The index may be a checkpoint behind, so a few more are scored than are wanted.
  const size_t scored = request.k + std::max<size_t>(10, request.k / 4);
  const Catalog& catalog = *candidates.catalog;
  std::vector<size_t> found = candidates.index->Search(query, scored + request.excluded.size());
  std::erase_if(found, [&](size_t candidate) {
    return candidate >= catalog.size() || request.excluded.contains(candidate);
  });
  found.resize(std::min(found.size(), scored));

  records.Clear();
  for (const size_t candidate : found) catalog.AddToBatch(candidate, records);
  std::vector<std::pair<float, size_t>> ranked;
  if (!found.empty()) {
    std::vector<float> vectors;
    const absl::Status embedded = scorer.EmbedCandidates(records.batch(), vectors).status();
    if (!embedded.ok()) return absl::InternalError(embedded.message());
    for (size_t i = 0; i < found.size(); ++i) {
      const float* const vector = &vectors[i * query.size()];
      const float score = saved.config().kernels().dot(query.data(), vector, query.size());
      if (std::isfinite(score)) ranked.emplace_back(score, found[i]);
    }
  }
  std::ranges::stable_sort(ranked, std::greater(), &std::pair<float, size_t>::first);

  json += R"("candidates":[)";
  for (size_t i = 0; i < std::min(request.k, ranked.size()); ++i) {
    absl::StrAppendFormat(&json, R"(%s{"id":%s,"score":%.9g})", i == 0 ? "" : ",",
                          Dump(catalog.NameOf(ranked[i].second)), ranked[i].first);
  }
  json += "]}\n";
  return absl::OkStatus();
}

}  // namespace shoal

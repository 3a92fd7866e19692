#include "serve/unseen_ids.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "lib/base/text.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

// Two features may have one name.
std::map<std::string, double> SharesOf(const std::vector<UnseenIds::Count>& counts) {
  std::map<std::string, double> shares;
  for (const auto& [feature, ids, unseen] : counts) {
    const double share = ids > 0 ? static_cast<double>(unseen) / static_cast<double>(ids) : 0;
    shares[feature] = std::max(shares[feature], share);
  }
  return shares;
}

}  // namespace

UnseenIds::UnseenIds(const SavedModel& model) {
  if (IsCustom(model.spec()) || model.config().tables() == 0) return;
  for (const ModelSettings::IdFeature& feature : model.settings().ids)
    counts_.push_back({feature.name});
}

void UnseenIds::Add(const Batch& batch, const WeightSource& weights) {
  const KeyLists& ids = batch.ids;
  // In a request to rank, most features have the key that they had in the record before.
  std::vector<std::optional<std::pair<Key, bool>>> last(counts_.size());
  for (size_t list = 0, key = 0; list < batch.size() * counts_.size(); ++list) {
    Count& count = counts_[list % counts_.size()];
    for (const size_t end = ids.ends.empty() ? list + 1 : ids.ends[list]; key < end; ++key) {
      ++count.ids;
      auto& known = last[list % counts_.size()];
      if (!known || known->first != ids.keys[key])
        known.emplace(ids.keys[key], weights.HasRow(ids.keys[key]));
      count.unseen += known->second ? 0 : 1;
    }
  }
}

void UnseenIds::Merge(const UnseenIds& other) {
  for (size_t i = 0; i < counts_.size(); ++i) {
    counts_[i].ids += other.counts_[i].ids;
    counts_[i].unseen += other.counts_[i].unseen;
  }
}

void UnseenIds::Clear() {
  for (Count& count : counts_) count.ids = count.unseen = 0;
}

nlohmann::ordered_json UnseenIds::ToJson() const { return SharesOf(counts_); }

std::string UnseenIds::Describe() const {
  std::multimap<double, std::string, std::greater<>> ranked;
  for (const auto& [feature, share] : SharesOf(counts_)) {
    if (share > 0) ranked.emplace(share, feature);
  }
  return absl::StrJoin(ranked, ", ", [](std::string* out, const auto& one) {
    absl::StrAppendFormat(out, "%s %.3g%%", Printable(one.second), 100 * one.first);
  });
}

}  // namespace shoal

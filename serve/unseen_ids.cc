#include "serve/unseen_ids.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "absl/container/flat_hash_set.h"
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

void UnseenIds::Add(const Batch& batch, std::span<const KeySet> keys, const Parameters& read,
                    const WeightSource& weights) {
  if (counts_.empty()) return;
  // A key without a row reads as zeros, so no other needs a second look.
  absl::flat_hash_set<Key> unseen;
  for (size_t table = 0; table < keys.size(); ++table) {
    const std::span<const Key> own = keys[table].keys();
    const size_t width = own.empty() ? 0 : read.tables[table].size() / own.size();
    for (size_t i = 0; i < own.size(); ++i) {
      if ((width == 0 || read.tables[table][i * width] == 0) && !weights.HasRow(own[i]))
        unseen.insert(own[i]);
    }
  }
  const KeyLists& ids = batch.ids;
  const size_t features = counts_.size();
  const size_t lists = batch.size() * features;
  for (size_t feature = 0; feature < features; ++feature) {
    int64_t all = 0;
    int64_t lacking = 0;
    // In a request to rank, most features have the key that they had in the record before.
    Key last = 0;
    bool is_unseen = unseen.contains(last);
    for (size_t list = feature; list < lists; list += features) {
      ForEachKeyIn(ids, list, [&](size_t key, float /*weight*/) {
        if (std::exchange(last, ids.keys[key]) != ids.keys[key]) is_unseen = unseen.contains(last);
        ++all;
        lacking += is_unseen ? 1 : 0;
      });
    }
    counts_[feature].ids += all;
    counts_[feature].unseen += lacking;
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

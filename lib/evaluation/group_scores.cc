#include "lib/evaluation/group_scores.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "lib/model/ranking.h"

namespace shoal {
namespace {

using FloatPair = std::array<float, 2>;

// Calls `visit` for each stretch of `all` in which `key_of` is the same.
template <typename T, typename KeyOfOne, typename Visit>
void ForEachRun(std::span<T> all, KeyOfOne key_of, Visit visit) {
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find_if(first + 1, all.end(), [&](const T& one) {
      return std::invoke(key_of, one) != std::invoke(key_of, *first);
    });
    visit(std::span(first, end));
    first = end;
  }
}

}  // namespace

GroupScores::GroupScores(const pb::JobSpec& spec, const Objective& objective)
    : heads_(HeadsOf(objective)),
      tags_(1 + spec.evaluation().segments_size()),
      stride_(tags_ + 1 + heads_.size()) {}

void GroupScores::Add(std::span<const Key> tags, std::span<const float> scores,
                      std::span<const float> labels, float weight) {
  if (tags[0] == 0 || weight <= 0) return;
  words_.insert(words_.end(), tags.begin(), tags.end());
  words_.push_back(std::bit_cast<uint64_t>(FloatPair{weight, 0}));
  for (const HeadView& head : heads_)
    words_.push_back(
        std::bit_cast<uint64_t>(FloatPair{scores[head.first_output], labels[head.first_label]}));
}

std::vector<uint32_t> GroupScores::Order() const {
  std::vector<uint32_t> order(size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](uint32_t record) { return GroupOf(record); });
  return order;
}

std::string_view GroupScores::BytesOf(size_t record) const {
  return {reinterpret_cast<const char*>(&words_[record * stride_]), stride_ * sizeof(uint64_t)};
}

void GroupScores::Append(std::string_view records) {
  const size_t before = words_.size();
  words_.resize(before + records.size() / sizeof(uint64_t));
  records.copy(reinterpret_cast<char*>(words_.data() + before),
               (words_.size() - before) * sizeof(uint64_t));
}

void GroupScores::AddTo(EvaluationSums& sums) const {
  std::vector<uint32_t> order = Order();
  std::vector<Item> items;
  const auto group_of = [&](uint32_t record) { return GroupOf(record); };
  ForEachRun(std::span(order), group_of, [&](std::span<uint32_t> group) {
    AddGroup(group, EvaluationSums::kAll, 0, sums, items);
    for (size_t tag = 1; tag < tags_; ++tag) {
      const auto segment_of = [&](uint32_t record) { return words_[record * stride_ + tag]; };
      std::ranges::sort(group, {},
                        [&](uint32_t record) { return std::pair(segment_of(record), record); });
      ForEachRun(group, segment_of, [&](std::span<uint32_t> part) {
        AddGroup(part, static_cast<int>(tag) - 1, segment_of(part[0]), sums, items);
      });
    }
  });
}

void GroupScores::AddGroup(std::span<const uint32_t> records, int column, Key segment,
                           EvaluationSums& sums, std::vector<Item>& items) const {
  for (size_t head = 0; head < heads_.size(); ++head) {
    const Objective::Task task = heads_[head].objective.task;
    if (task == Objective::Task::kMulticlass) continue;
    items.clear();
    for (const uint32_t record : records) {
      const uint64_t* const own = &words_[record * stride_ + tags_];
      const auto [score, label] = std::bit_cast<FloatPair>(own[1 + head]);
      if (!std::isnan(label))
        items.push_back({score, std::max(label, 0.0F), std::bit_cast<FloatPair>(own[0])[0]});
    }
    std::ranges::sort(items, std::greater(), &Item::score);
    pb::RankSums& ranks = sums.RanksOf(column, segment, head);
    if (task == Objective::Task::kBinary) AddAuc(items, ranks);
    AddNdcg(items, sums.cutoffs(), ranks);
  }
}

// A group of one class has no AUC, and does not count.
void GroupScores::AddAuc(std::span<const Item> items, pb::RankSums& ranks) {
  Ranking ranking;
  ForEachRun(items, &Item::score, [&](std::span<const Item> tied) {
    double positives = 0;
    double negatives = 0;
    for (const Item& item : tied) {
      positives += static_cast<double>(item.weight) * item.label;
      negatives += static_cast<double>(item.weight) * (1 - item.label);
    }
    ranking.AddTied(positives, negatives);
  });
  if (ranking.positives() == 0 || ranking.negatives() == 0) return;
  const double weight = ranking.positives() + ranking.negatives();
  ranks.set_auc(ranks.auc() + weight * ranking.Auc());
  ranks.set_auc_weight(ranks.auc_weight() + weight);
}

// A label is a gain, and records that tie share theirs. A group with no gain does not count.
void GroupScores::AddNdcg(std::span<Item> items, std::span<const int> cutoffs,
                          pb::RankSums& ranks) {
  if (std::ranges::none_of(items, [](const Item& item) { return item.label > 0; })) return;
  std::vector<double> gains;
  ForEachRun(items, &Item::score, [&](std::span<Item> tied) {
    double sum = 0;
    for (const Item& item : tied) sum += item.label;
    gains.insert(gains.end(), tied.size(), sum / static_cast<double>(tied.size()));
  });
  std::ranges::sort(items, std::greater(), &Item::label);
  for (int i = 0; i < std::ssize(cutoffs); ++i) {
    double gained = 0;
    double best = 0;
    for (int64_t place = 0; place < std::min<int64_t>(cutoffs[i], std::ssize(items)); ++place) {
      const double discount = DiscountAt(place);
      gained += discount * gains[place];
      best += discount * items[place].label;
    }
    (*ranks.mutable_ndcg())[i] += gained / best;
  }
  ranks.set_weight(ranks.weight() + 1);
}

}  // namespace shoal

#include "lib/evaluation/sums.h"

#include <algorithm>
#include <cmath>

#include "lib/base/text.h"
#include "lib/data/sources/file_summary.h"
#include "lib/spec/metric_names.h"

namespace shoal {
namespace {

void AddEach(const google::protobuf::RepeatedField<double>& terms,
             google::protobuf::RepeatedField<double>& sums) {
  for (int i = 0; i < std::min(terms.size(), sums.size()); ++i) sums[i] += terms[i];
}

void MergeRanks(const pb::RankSums& part, pb::RankSums& whole) {
  whole.set_auc(whole.auc() + part.auc());
  whole.set_auc_weight(whole.auc_weight() + part.auc_weight());
  whole.set_weight(whole.weight() + part.weight());
  AddEach(part.ndcg(), *whole.mutable_ndcg());
  AddEach(part.recall(), *whole.mutable_recall());
}

}  // namespace

double DiscountAt(int64_t place) { return 1 / std::log2(static_cast<double>(place + 2)); }

EvaluationSums::EvaluationSums(const pb::JobSpec& spec, const Objective& objective)
    : heads_(HeadsOf(objective)),
      cutoffs_(CutoffsOf(spec)),
      segments_(spec.evaluation().segments().begin(), spec.evaluation().segments().end()),
      is_retrieval_(IsRetrieval(spec)) {
  SliceOf(kAll, 0);
}

EvaluationSums::Slice& EvaluationSums::SliceOf(int column, Key segment) {
  Slice& slice = slices_[{column, segment}];
  for (size_t head = slice.tallies.size(); head < heads_.size(); ++head) {
    slice.tallies.emplace_back(heads_[head].objective);
    pb::RankSums& ranks = slice.ranks.emplace_back();
    ranks.mutable_ndcg()->Resize(static_cast<int>(cutoffs_.size()), 0);
    ranks.mutable_recall()->Resize(is_retrieval_ ? ranks.ndcg_size() : 0, 0);
  }
  return slice;
}

template <typename Visit>
void EvaluationSums::CountInSlices(std::span<const Key> tags, Visit visit) {
  for (int column = kAll; column < std::ssize(segments_); ++column) {
    Slice& slice = SliceOf(column, column == kAll ? 0 : tags[column + 1]);
    ++slice.records;
    visit(slice);
  }
}

void EvaluationSums::AddScores(std::span<const Key> tags, std::span<const float> scores,
                               std::span<const float> labels, float weight) {
  CountInSlices(tags, [&](Slice& slice) {
    for (size_t i = 0; i < heads_.size(); ++i) {
      const HeadView& head = heads_[i];
      if (std::isnan(labels[head.first_label])) continue;
      slice.tallies[i].Add(scores.subspan(head.first_output, head.objective.outputs),
                           labels.subspan(head.first_label), {&weight, 1});
    }
  });
}

void EvaluationSums::AddRank(std::span<const Key> tags, std::optional<int64_t> rank, float weight) {
  CountInSlices(tags, [&](Slice& slice) {
    pb::RankSums& ranks = slice.ranks.front();
    ranks.set_weight(ranks.weight() + weight);
    for (int i = 0; rank && i < ranks.ndcg_size(); ++i) {
      if (*rank >= cutoffs_[i]) continue;
      (*ranks.mutable_recall())[i] += weight;
      (*ranks.mutable_ndcg())[i] += weight * DiscountAt(*rank);
    }
  });
}

pb::RankSums& EvaluationSums::RanksOf(int column, Key segment, size_t head) {
  return SliceOf(column, segment).ranks[head];
}

void EvaluationSums::Name(const TagNames& names) {
  for (const auto& [key, name] : names) {
    for (int column = 0; column < std::ssize(segments_); ++column) {
      if (const auto slice = slices_.find({column, key}); slice != slices_.end())
        slice->second.value = Printable(name);
    }
  }
}

void EvaluationSums::Merge(const pb::EvaluationResult& other) {
  for (const pb::SliceSums& part : other.slices()) {
    Slice& slice = SliceOf(part.column(), part.key());
    if (slice.value.empty()) slice.value = part.value();
    slice.records += part.records();
    for (int i = 0; i < std::min<int64_t>(part.tallies_size(), std::ssize(heads_)); ++i)
      slice.tallies[i].Merge(part.tallies(i));
    for (int i = 0; i < std::min<int64_t>(part.ranks_size(), std::ssize(heads_)); ++i)
      MergeRanks(part.ranks(i), slice.ranks[i]);
  }
}

void EvaluationSums::WriteTo(pb::EvaluationResult& result) const {
  for (const auto& [id, slice] : slices_) {
    pb::SliceSums& part = *result.add_slices();
    part.set_column(id.first);
    part.set_key(id.second);
    part.set_value(slice.value);
    part.set_records(slice.records);
    for (const Tally& tally : slice.tallies) *part.add_tallies() = tally.ToProto();
    part.mutable_ranks()->Add(slice.ranks.begin(), slice.ranks.end());
  }
}

bool EvaluationSums::has_weight() const {
  return all().ranks.front().weight() > 0 ||
         std::ranges::any_of(all().tallies, [](const Tally& tally) { return tally.weight() > 0; });
}

bool EvaluationSums::finite() const { return std::ranges::all_of(all().tallies, &Tally::finite); }

absl::Status EvaluationSums::CheckSegments() const {
  for (int column = 0; column < std::ssize(segments_); ++column) {
    const auto values =
        std::distance(slices_.lower_bound({column, 0}), slices_.lower_bound({column + 1, 0}));
    if (std::cmp_greater(values, kMostSegments)) return TooManySegments(segments_[column]);
  }
  return absl::OkStatus();
}

pb::Metrics EvaluationSums::MetricsOf(const Slice& slice, size_t head) const {
  pb::Metrics metrics = slice.tallies[head].Metrics();
  const pb::RankSums& ranks = slice.ranks[head];
  if (ranks.auc_weight() > 0) metrics.set_gauc(ranks.auc() / ranks.auc_weight());
  for (int i = 0; ranks.weight() > 0 && i < ranks.ndcg_size(); ++i) {
    auto& at_k = *metrics.mutable_at_k();
    at_k[NdcgName(cutoffs_[i])] = ranks.ndcg(i) / ranks.weight();
    if (is_retrieval_) at_k[RecallName(cutoffs_[i])] = ranks.recall(i) / ranks.weight();
  }
  return metrics;
}

template <typename Described>
void EvaluationSums::Describe(const Slice& slice, Described& report) const {
  report.set_records(slice.records);
  *report.mutable_metrics() = MetricsOf(slice, 0);
  for (size_t i = 0; i < heads_.size() && !heads_[i].name.empty(); ++i)
    (*report.mutable_heads())[heads_[i].name] = i == 0 ? report.metrics() : MetricsOf(slice, i);
}

pb::Evaluation EvaluationSums::Report() const {
  pb::Evaluation evaluation;
  Describe(all(), evaluation);
  if (const Tally& first = all().tallies.front(); first.weight() > 0) {
    evaluation.set_constant_loss(first.ConstantLoss());
    if (first.EffectiveRecords() < static_cast<double>(records()))
      evaluation.set_effective_records(first.EffectiveRecords());
  }
  for (size_t i = 0; i < heads_.size(); ++i) {
    if (heads_[i].objective.task != Objective::Task::kBinary) continue;
    pb::CalibrationPlot& plot = *evaluation.add_calibration_plots() =
        all().tallies[i].PlotCalibration();
    if (!heads_[i].name.empty()) plot.set_head(heads_[i].name);
  }
  std::map<std::tuple<int, int64_t, std::string>, const Slice*> in_order;
  for (const auto& [id, slice] : slices_) {
    if (id.first != kAll) in_order[{id.first, -slice.records, slice.value}] = &slice;
  }
  for (const auto& [place, slice] : in_order) {
    pb::Segment& segment = *evaluation.add_segments();
    segment.set_column(segments_[std::get<0>(place)]);
    segment.set_value(slice->value);
    Describe(*slice, segment);
  }
  return evaluation;
}

}  // namespace shoal

#include "lib/checkpoint/carried_statistics.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "lib/base/encoding.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/checkpoint/feature_match.h"
#include "lib/data/features/features.h"
#include "lib/data/features/transformer.h"
#include "lib/data/features/value_scaler.h"
#include "lib/data/statistics/scales.h"
#include "lib/model/settings.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

using List = FeatureMatch::List;

// The labels of a job and of its source, matched by their columns or else by their positions.
List MatchLabels(const Features& before, const Features& now) {
  const std::vector<Features::Label>& earlier = before.label_columns();
  List list{.before = std::vector<FeatureMatch::Item>(earlier.size())};
  for (const Features::Label& label : now.label_columns()) {
    const auto same = std::ranges::find_if(earlier, [&](const Features::Label& one) {
      return one.task == label.task && EqualsInAnyCase(one.column, label.column);
    });
    list.sources.push_back(same == earlier.end() ? kUnmatched
                                                 : static_cast<int>(same - earlier.begin()));
  }
  if (list.HasMatch() || earlier.size() != list.sources.size()) return list;
  for (int i = 0; i < std::ssize(earlier); ++i) {
    if (earlier[i].task == now.label_columns()[i].task) list.sources[i] = i;
  }
  return list;
}

absl::Status CarryClasses(const List& labels, const pb::Statistics& source, pb::Statistics& own) {
  const auto key_of = [](const std::string& name) { return KeyOfClass(name, ValueRules::kLatest); };
  for (int i = 0; i < std::ssize(labels.sources); ++i) {
    if (labels.sources[i] == kUnmatched) continue;
    const pb::Statistics::Classes earlier = ClassesOf(source, labels.sources[i]);
    const pb::Statistics::Classes found = ClassesOf(own, i);
    for (const std::string& name : found.names()) {
      if (std::ranges::count(earlier.names(), key_of(name), key_of) > 0) continue;
      return Invalid("that model lacks the class %s; %s", Quoted(name),
                     Suggestion(name, std::vector(earlier.names().begin(), earlier.names().end())));
    }
    if (own.head_classes().contains(i)) {
      (*own.mutable_head_classes())[i] = earlier;
    } else if (!found.names().empty()) {
      *own.mutable_classes() = earlier.names();
      *own.mutable_class_shares() = earlier.shares();
    }
  }
  return absl::OkStatus();
}

// A number that is ordinary in either job's data is no outlier, so a column may drift.
void Widen(const pb::Bounds& earlier, int number, pb::Statistics& own) {
  pb::Bounds& bounds = own.mutable_bounds()->insert({number, earlier}).first->second;
  if (bounds.lowest() >= earlier.low_fence()) {
    bounds.set_low_fence(earlier.low_fence());
    bounds.set_lowest(earlier.lowest());
  }
  if (bounds.highest() <= earlier.high_fence()) {
    bounds.set_high_fence(earlier.high_fence());
    bounds.set_highest(earlier.highest());
  }
}

void CarryNumbers(const List& features, const pb::Statistics& source, pb::Statistics& own) {
  for (size_t i = 0; i < features.now.size(); ++i) {
    const int to = features.now[i].number;
    if (to < 0 || features.sources[i] == kUnmatched) continue;
    const int from = features.before[features.sources[i]].number;
    own.set_means(to, source.means(from));
    own.set_deviations(to, source.deviations(from));
    if (source.quantiles().contains(from))
      (*own.mutable_quantiles())[to] = source.quantiles().at(from);
    if (source.bounds().contains(from)) Widen(source.bounds().at(from), to, own);
  }
}

// A stream's gate judges its first records by the share of positives that the model is used to.
void CarryShares(const List& labels, const Features& features, const pb::Statistics& source,
                 pb::Statistics& own) {
  for (int i = 0; i < std::ssize(labels.sources); ++i) {
    if (labels.sources[i] != kUnmatched &&
        features.label_columns()[i].task == pb::ModelSpec::binary)
      SetMeanOfLabel(i, MeanOfLabel(source, labels.sources[i]), own);
  }
}

// With a scale, a score is the label's mean plus that scale times the model's sum. Without, it is
// the sum itself. Which labels are wild is a fact of this job's data, so their bounds do not carry.
void CarryLabelScales(const List& labels, const Features& features, const pb::Statistics& source,
                      pb::Statistics& own) {
  const bool was_scaled = !source.label_scales().empty();
  if (own.label_scales().empty() && !was_scaled) return;
  for (int i = 0; i < std::ssize(labels.sources); ++i) {
    const int from = labels.sources[i];
    if (from == kUnmatched || features.label_columns()[i].task != pb::ModelSpec::regression)
      continue;
    while (own.label_scales_size() < std::ssize(labels.sources))
      own.add_label_scales()->set_scale(1);
    own.mutable_label_scales(i)->set_scale(was_scaled ? source.label_scales(from).scale() : 1);
    SetMeanOfLabel(i, was_scaled ? MeanOfLabel(source, from) : 0, own);
  }
}

// An index that was always 1 in the source goes by its field's scale, which leaves a 1 as it is.
// If the source had too many to list, so does each that has ones and needs no unit of its own.
void KeepOnes(const pb::SparseValues& seen, std::map<Key, pb::ValueScale>& indices) {
  constexpr double kSmallCount = 20;
  std::set<Key> ones(seen.keys().begin(), seen.keys().end());
  for (const pb::SparseValues::Index& varying : seen.indices()) ones.erase(varying.key());
  std::erase_if(indices, [&](const auto& index) {
    const pb::Bounds& bounds = index.second.bounds();
    return ones.contains(index.first) ||
           (seen.keys_overflowed() && 0 <= bounds.lowest() && bounds.lowest() <= 1 &&
            1 <= bounds.highest() && bounds.highest() <= kSmallCount);
  });
}

// An index that was absent or rare in the source keeps its own scale, since one in a unit of its
// own could not be learnt at its field's. A source without scales took its values as they were,
// and one with empty scales had only ones.
void CarrySparseScales(const pb::Statistics& source, const pb::SparseValues& seen,
                       pb::Statistics& own) {
  own.set_fields(std::max(own.fields(), source.fields()));
  if (!source.has_sparse_scales()) return own.clear_sparse_scales();
  if (!ScalesValues(source) && !ScalesValues(own)) return;
  const pb::SparseScales& earlier = source.sparse_scales();
  pb::SparseScales& scales = *own.mutable_sparse_scales();
  for (int field = 0; field < earlier.fields_size(); ++field) {
    if (field == scales.fields_size()) scales.add_fields();
    *scales.mutable_fields(field) = earlier.fields(field);
  }
  std::map<Key, pb::ValueScale> indices;
  for (const pb::ValueScale& index : scales.indices()) indices[index.key()] = index;
  KeepOnes(seen, indices);
  for (const pb::ValueScale& index : earlier.indices()) indices[index.key()] = index;
  scales.clear_indices();
  for (const auto& [key, index] : indices) *scales.add_indices() = index;
}

// Nothing tells which of a user's weights belong to which output, so none can be moved.
absl::Status CheckLabelsStay(const List& labels) {
  if (labels.now.size() != labels.before.size()) return absl::OkStatus();
  std::vector<std::string> names;
  for (const int label : labels.OrderAsBefore()) names.push_back(Printable(labels.now[label].name));
  if (names.empty()) return absl::OkStatus();
  return Invalid(
      "that model has its outputs in another order; make spec.data.label.columns [%s], or list "
      "spec.model.heads so",
      absl::StrJoin(names, ", "));
}

}  // namespace

absl::StatusOr<pb::Statistics> CarryStatistics(const pb::CommitRecord& source,
                                               const pb::JobSpec& spec, pb::Statistics own,
                                               const pb::SparseValues& seen) {
  const Features features(spec);
  const List labels = MatchLabels(Features(source.job().spec()), features);
  const pb::Statistics& earlier = source.blueprint().statistics();
  SHOAL_RETURN_IF_ERROR(CarryClasses(labels, earlier, own));
  if (own.fields() > 0 && earlier.fields() > 0) CarrySparseScales(earlier, seen, own);
  const FeatureMatch match(source, spec, own);
  CarryNumbers(match.numbers, earlier, own);
  CarryNumbers(match.ids, earlier, own);
  if (!IsUsersModel(spec)) {
    CarryLabelScales(labels, features, earlier, own);
    if (spec.data().has_stream()) CarryShares(labels, features, earlier, own);
    return own;
  }
  SHOAL_RETURN_IF_ERROR(CheckLabelsStay(match.outputs));
  for (const int position : match.numbers.OrderAsBefore()) own.add_number_order(position);
  for (const int position : match.ids.OrderAsBefore()) own.add_id_order(position);
  return own;
}

}  // namespace shoal

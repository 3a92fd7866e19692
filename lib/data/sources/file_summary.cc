#include "lib/data/sources/file_summary.h"

#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {

absl::Status TooManySegments(const std::string& column) {
  return Invalid(
      "spec.evaluation.segments: the column %s has more than %s values; take one with fewer, or "
      "make it the groupBy",
      Quoted(column), WithCommas(kMostSegments));
}

FileSummary::FileSummary(const Features& features, bool for_evaluation)
    : features_(features),
      shapes_(features),
      labels_(features.labels()),
      segments_(features.spec().evaluation().segments_size()) {
  if (!for_evaluation) scales_.emplace(features);
  for (int i = 0; i < std::ssize(features.numerics()); ++i) {
    const pb::FeatureSpec& feature = *features.numerics()[i].spec;
    if (feature.has_buckets()) histograms_.emplace(i, feature.buckets());
  }
}

absl::Status FileSummary::Add(BatchStream& stream, size_t record) {
  const RawRecord raw = stream.batch()[record];
  const bool is_held_out = stream.batch().is_held_out(record);
  if (!is_held_out) {
    AddLabels(raw.labels);
    if (scales_) scales_->Add(raw);
    for (auto& [i, histogram] : histograms_) histogram.Add(raw.numbers[i]);
    if (features_.is_sparse()) fields_ = std::max(fields_, static_cast<int>(raw.ids.ends.size()));
  }
  if (raw.tags.size() > 1 && is_held_out != stream.batch().held_out.empty())
    SHOAL_RETURN_IF_ERROR(NoteSegments(raw.tags));
  return raw.class_keys.empty() ? absl::OkStatus()
                                : CountClasses(stream, record, is_held_out ? 0 : 1);
}

void FileSummary::AddLabels(std::span<const float> labels) {
  const std::vector<Features::Label>& columns = features_.label_columns();
  for (size_t i = 0; i < labels.size(); ++i) {
    if (const int given = columns.empty() ? -1 : columns[i].given; given < 0 || labels[given] > 0) {
      labels_[i].sums.Add(labels[i]);
    } else if (labels[given] == 0 && !std::isnan(labels[i])) {
      ++labels_[i].labelled_without_given;
    }
  }
  if (features_.data().has_negative_sampling() && features_.IsNegative(labels)) ++negatives_;
}

absl::Status FileSummary::CountClasses(BatchStream& stream, size_t record, int count) {
  const std::span<const Key> keys = stream.batch()[record].class_keys;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (keys[i] == 0) continue;
    auto& [name, records] = labels_[i].classes[keys[i]];
    if (records == 0) name = stream.ClassName(record, i);
    records += count;
    if (labels_[i].classes.size() <= kMostClasses) continue;
    return Invalid("%s: with the label %s there are more than %s classes; is it a regression?",
                   stream.reader().Place(record), Quoted(name), WithCommas(kMostClasses));
  }
  return absl::OkStatus();
}

// The evaluation would refuse too many as well, but only after an epoch of training.
absl::Status FileSummary::NoteSegments(std::span<const Key> tags) {
  for (int i = 0; i < std::ssize(segments_); ++i) {
    segments_[i].insert(tags[i + 1]);
    if (segments_[i].size() > kMostSegments)
      return TooManySegments(features_.spec().evaluation().segments(i));
  }
  return absl::OkStatus();
}

void FileSummary::WriteTo(pb::FileIndex& index) const {
  for (int i = 0; i < std::ssize(labels_); ++i) {
    *(i == 0 ? index.mutable_label() : index.add_more_labels()) = labels_[i].sums.ToProto();
    if (labels_[i].labelled_without_given > 0)
      (*index.mutable_labelled_without_given())[i] = labels_[i].labelled_without_given;
    for (const auto& [key, found] : labels_[i].classes) {
      auto& counts = features_.has_heads() ? *(*index.mutable_head_classes())[i].mutable_counts()
                                           : *index.mutable_classes();
      counts[found.first] = found.second;
    }
  }
  if (scales_) scales_->WriteTo(index);
  for (const auto& [i, histogram] : histograms_)
    (*index.mutable_histograms())[i] = histogram.ToProto();
  shapes_.WriteTo(index);
  index.set_fields(fields_);
  index.set_negatives(negatives_);
}

}  // namespace shoal

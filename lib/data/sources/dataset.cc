#include "lib/data/sources/dataset.h"

#include <algorithm>
#include <map>
#include <set>

#include <ranges>
#include "absl/strings/str_join.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/sources/batch_stream.h"
#include "lib/data/sources/indexer.h"
#include "lib/data/statistics/column_shapes.h"
#include "lib/data/statistics/histogram.h"
#include "lib/data/statistics/scales.h"
#include "lib/spec/epoch_shape.h"

namespace shoal {
namespace {

void Merge(const pb::Moments& part, Moments& whole) {
  whole.Merge({part.count(), part.mean(), part.squared_deviations()});
}

int64_t EndOffsetOf(const pb::FileIndex& file) {
  if (file.file().has_copy()) return file.file().copy().size();
  return file.file().has_part() ? file.end_offset() : file.file().size();
}

int SourceFor(const pb::FileIndex& file, pb::TaskData& task) {
  const auto& sources = task.sources();
  // Parts that are read in place share one.
  const auto known = std::ranges::find_if(sources, [&](const auto& source) {
    return source.file().path() == file.file().path() &&
           source.file().copy().name() == file.file().copy().name() &&
           source.has_bad_records() == (file.bad_records() > 0);
  });
  if (known != sources.end()) return static_cast<int>(known - sources.begin());
  pb::TaskData::Source& source = *task.add_sources();
  *source.mutable_file() = file.file();
  *source.mutable_dialect() = file.dialect();
  source.set_has_bad_records(file.bad_records() > 0);
  return task.sources_size() - 1;
}

}  // namespace

Dataset::Dataset(const pb::DataIndex& index, bool for_evaluation)
    : for_evaluation_(for_evaluation), first_ordinals_{0} {
  for (const pb::FileIndex& file : index.files()) {
    const bool is_shared = !file.mark_held_out().empty();
    if ((file.file().for_evaluation() != for_evaluation && !is_shared) || file.records() == 0)
      continue;
    files_.push_back(&file);
    first_ordinals_.push_back(first_ordinals_.back() + CountBefore(file, file.mark_offsets_size()));
  }
}

int64_t Dataset::CountBefore(const pb::FileIndex& file, int mark) const {
  const int64_t all = std::min(file.records(), int64_t{mark} * kRecordsPerMark);
  if (file.mark_held_out().empty()) return all;
  return for_evaluation_ ? file.mark_held_out(mark) : all - file.mark_held_out(mark);
}

void Dataset::AppendSpans(int64_t begin, int64_t end, pb::TaskData& task) const {
  SHOAL_CHECK(0 <= begin && end <= records());
  while (begin < end) {
    const auto position =
        std::ranges::upper_bound(first_ordinals_, begin) - first_ordinals_.begin() - 1;
    const pb::FileIndex& file = *files_[position];
    const int64_t first = begin - first_ordinals_[position];
    const int64_t count = std::min(end, first_ordinals_[position + 1]) - begin;
    const auto marks = std::views::iota(0, file.mark_offsets_size() + 1);
    const auto before = [&](int mark) { return CountBefore(file, mark); };
    const int first_mark = *std::ranges::upper_bound(marks, first, {}, before) - 1;
    const int end_mark = *std::ranges::lower_bound(marks, first + count, {}, before);
    const bool to_the_end = end_mark == file.mark_offsets_size();

    pb::Span& span = *task.add_spans();
    span.set_source(SourceFor(file, task));
    span.set_begin_offset(file.mark_offsets(first_mark));
    span.set_begin_line(file.mark_lines(first_mark));
    span.set_end_offset(to_the_end ? EndOffsetOf(file) : file.mark_offsets(end_mark));
    if (!file.mark_checksums().empty()) {
      span.set_begin_checksum(file.mark_checksums(first_mark));
      span.set_end_checksum(file.mark_checksums(end_mark));
    }
    span.set_end_line(to_the_end ? file.lines() : file.mark_lines(end_mark) - 1);
    span.set_skip(first - before(first_mark));
    span.set_records(count);
    span.set_ordinal(begin);
    begin += count;
  }
}

// Where labels are missing at random, they are as common after a 0 as after a 1.
bool Dataset::IsLabelledOnlyAfter(int label, int given) const {
  double after_zero = 0;
  for (const pb::FileIndex* file : files_) {
    const auto& counts = file->labelled_without_given();
    after_zero += counts.contains(label) ? static_cast<double>(counts.at(label)) : 0;
  }
  const double ones = LabelMoments(given).mean;
  return after_zero * ones < 0.5 * static_cast<double>(LabelMoments(label).count) * (1 - ones);
}

pb::Statistics Dataset::Statistics(const Features& features) const {
  pb::Statistics statistics;
  statistics.set_label_mean(LabelMoments(0).mean);
  for (int i = 1; i < std::ssize(features.label_columns()); ++i) {
    statistics.add_more_label_means(LabelMoments(i).mean);
    if (const int given = features.label_columns()[i].given;
        given >= 0 && IsLabelledOnlyAfter(i, given))
      statistics.add_zero_without_given(i);
  }
  for (int i = 0; i < std::ssize(features.numerics()); ++i) {
    statistics.add_means(0);
    statistics.add_deviations(1);
    const pb::FeatureSpec& spec = *features.numerics()[i].spec;
    if (!spec.has_buckets()) continue;
    Histogram histogram(spec.buckets());
    for (const pb::FileIndex* file : files_) histogram.Merge(file->histograms().at(i));
    const std::vector<double> boundaries = histogram.Boundaries();
    (*statistics.mutable_quantiles())[i].mutable_boundaries()->Assign(boundaries.begin(),
                                                                      boundaries.end());
  }
  statistics.set_fields(Fields());
  ColumnShapes::Merge(files_, statistics);
  ScaleFinder scales;
  for (const pb::FileIndex* file : files_) scales.Merge(*file);
  scales.WriteTo(statistics);
  return statistics;
}

int Dataset::Fields() const {
  int fields = 0;
  for (const pb::FileIndex* file : files_) fields = std::max(fields, file->fields());
  return fields;
}

int64_t Dataset::Negatives() const {
  int64_t negatives = 0;
  for (const pb::FileIndex* file : files_) negatives += file->negatives();
  return negatives;
}

void Dataset::CountClasses(ValueRules rules, int label, ClassCounts& counts) const {
  for (const pb::FileIndex* file : files_) {
    const auto own = file->head_classes().find(label);
    for (const auto& [name, count] :
         own == file->head_classes().end() ? file->classes() : own->second.counts())
      counts.try_emplace(KeyOfClass(name, rules), name, 0).first->second.second += count;
  }
}

Moments Dataset::LabelMoments(int label) const {
  Moments labels;
  for (const pb::FileIndex* file : files_)
    Merge(label == 0 ? file->label() : file->more_labels(label - 1), labels);
  return labels;
}

absl::Status Dataset::Check(const std::string& field, const Features& features) const {
  std::map<std::string, size_t> files_without;
  for (const pb::FileIndex* file : files_) {
    for (const pb::AbsentColumn& column : file->absent_columns()) {
      if (++files_without[column.name()] == files_.size())
        return Invalid("%s", DescribeAbsence(field + " (" + file->file().path() + ")", column));
    }
  }
  if (!features.has_heads() && LabelMoments(0).count == 0)
    return Invalid("%s: every record is bad, or has no label", field);
  for (int i = 0; i < std::ssize(features.label_columns()); ++i) {
    const Features::Label& label = features.label_columns()[i];
    if (LabelMoments(i).count == 0)
      return Invalid("%s: no good record has a label for %s", field, label.field);
    if (label.task == pb::ModelSpec::binary)
      SHOAL_RETURN_IF_ERROR(CheckBothClasses(field, features, i));
  }
  return absl::OkStatus();
}

absl::Status Dataset::CheckBothClasses(const std::string& field, const Features& features,
                                       int label) const {
  constexpr size_t kMostShown = 8;
  const double mean = LabelMoments(label).mean;
  if (0 < mean && mean < 1) return absl::OkStatus();
  if (const Features::Label& head = features.label_columns()[label]; features.has_heads()) {
    return Invalid(
        "%s: the column %s has one class only, since every label%s means %g; check %s.positive",
        field, Quoted(head.column), head.given < 0 ? "" : " that `given` lets count", mean,
        head.field);
  }
  std::set<std::string> examples;
  for (const pb::FileIndex* file : files_) {
    for (const std::string& example : file->label_examples()) {
      if (examples.size() < kMostShown) examples.insert(Quoted(example));
    }
  }
  return Invalid(
      "%s: has one class only, since every label means %g (%s has %s); check "
      "spec.data.label.positive",
      field, mean, files_.front()->file().path(), absl::StrJoin(examples, ", "));
}

std::string DescribeLines(const pb::TaskData& task) {
  if (task.is_of_portion()) return task.sources(0).file().path();
  std::set<std::tuple<std::string, int64_t, int64_t>> ranges;
  for (const pb::Span& span : task.spans()) {
    ranges.emplace(task.sources(span.source()).file().path(), span.begin_line(), span.end_line());
  }
  return absl::StrJoin(ranges, ", ", [](std::string* out, const auto& range) {
    const auto& [path, first, last] = range;
    absl::StrAppendFormat(out, "%s lines %d-%d", path, first, last);
  });
}

}  // namespace shoal

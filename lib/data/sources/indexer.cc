#include "lib/data/sources/indexer.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/sources/batch_stream.h"
#include "lib/data/sources/data_copy.h"
#include "lib/data/sources/fingerprint.h"
#include "lib/data/statistics/histogram.h"
#include "lib/data/statistics/scales.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

// Sums distances from the first value, which keeps the variance of large numbers from cancelling.
class MomentSums {
 public:
  void Add(double value) {
    if (std::isnan(value)) return;
    if (count_++ == 0) origin_ = value;
    sum_ += value - origin_;
    squares_ += (value - origin_) * (value - origin_);
  }

  pb::Moments ToProto() const {
    pb::Moments moments;
    if (count_ == 0) return moments;
    const double shift = sum_ / static_cast<double>(count_);
    moments.set_count(count_);
    moments.set_mean(origin_ + shift);
    moments.set_squared_deviations(std::max(0.0, squares_ - sum_ * shift));
    return moments;
  }

 private:
  int64_t count_ = 0;
  double origin_ = 0;
  double sum_ = 0;
  double squares_ = 0;
};

void NoteLabel(std::string text, pb::FileIndex& index) {
  constexpr int kMostExamples = 4;
  constexpr size_t kLongestExample = 200;
  text = text.substr(0, kLongestExample);
  if (index.label_examples_size() < kMostExamples &&
      std::ranges::find(index.label_examples(), text) == index.label_examples().end()) {
    index.add_label_examples(std::move(text));
  }
}

absl::Status CheckAsListed(const FileInfo& info, const pb::DataFile& file) {
  if (info.size == file.size() && info.modified_nanos == file.modified_nanos())
    return absl::OkStatus();
  return Invalid("%s changed during the job; run it again once the file is complete", file.path());
}

// What an index says of a file's records.
class Summary {
 public:
  Summary(const Features& features, const pb::JobSpec& spec, bool for_evaluation)
      : is_sparse_(features.is_sparse()), more_labels_(features.labels() - 1) {
    if (!for_evaluation) scales_.emplace(features, spec);
    for (int i = 0; i < std::ssize(features.numerics()); ++i) {
      const pb::FeatureSpec& feature = *features.numerics()[i].spec;
      if (feature.has_buckets()) histograms_.emplace(i, feature.buckets());
    }
  }

  void Add(const RawRecord& record) {
    label_.Add(record.labels[0]);
    for (size_t i = 0; i < more_labels_.size(); ++i) more_labels_[i].Add(record.labels[i + 1]);
    if (scales_) scales_->Add(record);
    for (auto& [i, histogram] : histograms_) histogram.Add(record.numbers[i]);
    if (is_sparse_) fields_ = std::max(fields_, static_cast<int>(record.ids.ends.size()));
  }

  absl::Status CountClass(BatchStream& stream, size_t record) {
    auto& [name, count] = classes_[stream.batch().class_keys[record]];
    if (count++ == 0) name = stream.ClassName(record);
    if (classes_.size() <= kMostClasses) return absl::OkStatus();
    return Invalid("%s: with the label %s there are more than %s classes; is it a regression?",
                   stream.reader().Place(record), Quoted(name), WithCommas(kMostClasses));
  }

  void WriteTo(pb::FileIndex& index) const {
    for (const MomentSums& sums : more_labels_) *index.add_more_labels() = sums.ToProto();
    for (const auto& [key, found] : classes_)
      (*index.mutable_classes())[found.first] = found.second;
    *index.mutable_label() = label_.ToProto();
    if (scales_) scales_->WriteTo(index);
    for (const auto& [i, histogram] : histograms_)
      (*index.mutable_histograms())[i] = histogram.ToProto();
    index.set_fields(fields_);
  }

 private:
  const bool is_sparse_;
  MomentSums label_;
  std::vector<MomentSums> more_labels_;
  std::map<Key, std::pair<std::string, int64_t>> classes_;
  std::optional<ScaleFinder> scales_;
  std::map<int, Histogram> histograms_;
  int fields_ = 0;
};

absl::Status NoteBadRecord(const std::string& flaw, const pb::DataSpec& data,
                           pb::FileIndex& index) {
  constexpr int64_t kMostLogged = 20;
  index.set_bad_records(index.bad_records() + 1);
  index.set_last_flaw(Printable(flaw));
  if (index.bad_records() <= kMostLogged) index.add_warnings("skipping " + index.last_flaw());
  if (index.bad_records() == kMostLogged + 1)
    index.add_warnings("skipping more bad records of " + index.file().path());
  return CheckBadRecords(index.bad_records(), data, index.last_flaw());
}

absl::Status NoteBatch(BatchStream& stream, const pb::DataSpec& data, Summary& summary,
                       pb::FileIndex& index) {
  const RawBatch& batch = stream.batch();
  for (size_t i = 0; i < batch.size(); ++i) {
    if (batch.states[i] == RawBatch::State::kUnlabelled) {
      index.set_unlabelled_records(index.unlabelled_records() + 1);
    } else if (batch.states[i] == RawBatch::State::kBad) {
      SHOAL_RETURN_IF_ERROR(NoteBadRecord(batch.flaws.at(i), data, index));
    } else {
      summary.Add(batch[i]);
      if (!batch.class_keys.empty()) SHOAL_RETURN_IF_ERROR(summary.CountClass(stream, i));
      if (index.records() < kRecordsPerMark) NoteLabel(stream.LabelText(i), index);
    }
  }
  index.set_records(index.records() + static_cast<int64_t>(batch.size()));
  return absl::OkStatus();
}

absl::Status Scan(BatchStream& stream, const Features& features, const pb::JobSpec& spec,
                  CopyWriter* copy, const std::function<bool()>& wanted, pb::FileIndex& index) {
  Summary summary(features, spec, index.file().for_evaluation());
  while (true) {
    const int64_t since_mark = index.records() % kRecordsPerMark;
    SHOAL_ASSIGN_OR_RETURN(const bool more, stream.Next(kRecordsPerMark - since_mark));
    if (!more) break;
    if (since_mark == 0) {
      if (!wanted()) return absl::CancelledError();
      const Position& position = stream.reader().batch().positions.front();
      index.add_mark_offsets(copy != nullptr ? copy->offset() : position.offset);
      index.add_mark_lines(position.line);
    }
    if (copy != nullptr) SHOAL_RETURN_IF_ERROR(copy->Add(stream.batch()));
    SHOAL_RETURN_IF_ERROR(NoteBatch(stream, features.data(), summary, index));
  }
  summary.WriteTo(index);
  if (index.unlabelled_records() > 0) {
    index.add_warnings(absl::StrFormat("%s: leaving out %s without a label", index.file().path(),
                                       Counted(index.unlabelled_records(), "record")));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<pb::FileIndex> IndexFile(FileSystem& files, const pb::DataFile& file,
                                        const pb::JobSpec& spec, Serial serial,
                                        const std::function<bool()>& wanted) {
  SHOAL_ASSIGN_OR_RETURN(const auto reader, files.Open(file.path()));
  if (reader->info().size != file.size()) return CheckAsListed(reader->info(), file);
  Fingerprinter fingerprinter(*reader);
  const Features features(spec.data());
  SHOAL_ASSIGN_OR_RETURN(
      BatchStream stream,
      BatchStream::Open(fingerprinter, {file.path(), features, LabelsOf(file)}, spec.model()));
  pb::FileIndex index;
  pb::DataFile& indexed = *index.mutable_file() = file;
  indexed.set_modified_nanos(reader->info().modified_nanos);
  indexed.clear_copy();

  const ColumnReader& rows = stream.reader();
  std::unique_ptr<CopyWriter> copy;
  if (rows.dialect().separator() != 0) {
    *index.mutable_dialect() = rows.dialect();
  } else if (!rows.dialect().columns().empty()) {
    indexed.mutable_copy()->set_name(absl::StrFormat("copy-%x", serial));
    indexed.mutable_copy()->set_has_batches(true);
    SHOAL_ASSIGN_OR_RETURN(auto writer,
                           files.Create(PathOfCopy(spec.output(), indexed.copy().name())));
    copy = std::make_unique<CopyWriter>(std::move(writer));
  }
  if (!copy) stream.SkipKeys();
  SHOAL_RETURN_IF_ERROR(Scan(stream, features, spec, copy.get(), wanted, index));
  index.set_lines(rows.last_line());
  for (const std::string& warning : rows.warnings()) index.add_warnings(warning);
  if (file.size() == 0) index.add_warnings(file.path() + " is empty");
  for (const pb::AbsentColumn& column :
       index.records() > 0 ? rows.AbsentColumns() : std::vector<pb::AbsentColumn>()) {
    *index.add_absent_columns() = column;
    if (index.absent_columns_size() <= 3) index.add_warnings(DescribeAbsence(file.path(), column));
  }

  SHOAL_ASSIGN_OR_RETURN(const uint64_t fingerprint, fingerprinter.Finish());
  indexed.set_fingerprint(fingerprint);
  SHOAL_ASSIGN_OR_RETURN(const FileInfo afterwards, files.Stat(file.path()));
  SHOAL_RETURN_IF_ERROR(CheckAsListed(afterwards, indexed));
  if (copy) {
    SHOAL_ASSIGN_OR_RETURN(const int64_t size, copy->Finish());
    indexed.mutable_copy()->set_size(size);
  }
  return index;
}

}  // namespace shoal

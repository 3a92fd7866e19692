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
  index.set_bad_records(index.bad_records() + 1);
  index.set_last_flaw(Printable(flaw));
  if (index.bad_records() <= kMostFlawsLogged) index.add_first_flaws(index.last_flaw());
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
  ColumnReader& rows = stream.reader();
  Summary summary(features, spec, index.file().for_evaluation());
  while (true) {
    const int64_t since_mark = index.records() % kRecordsPerMark;
    const Position next = rows.next_position().value_or(Position());
    const uint32_t checksum = copy == nullptr && since_mark == 0 ? rows.Checksum() : 0;
    SHOAL_ASSIGN_OR_RETURN(const bool more, stream.Next(kRecordsPerMark - since_mark));
    if (!more) break;
    if (since_mark == 0) {
      if (!wanted()) return absl::CancelledError();
      index.add_mark_offsets(copy != nullptr ? copy->offset() : next.offset);
      index.add_mark_lines(copy != nullptr ? rows.batch().positions.front().line : next.line);
      if (copy == nullptr) index.add_mark_checksums(checksum);
    }
    if (copy != nullptr) SHOAL_RETURN_IF_ERROR(copy->Add(stream.batch()));
    SHOAL_RETURN_IF_ERROR(NoteBatch(stream, features.data(), summary, index));
  }
  summary.WriteTo(index);
  if (copy == nullptr) index.add_mark_checksums(rows.Checksum());
  index.set_end_offset(rows.next_position().value_or(Position()).offset);
  index.set_lines(rows.last_line());
  for (const std::string& warning : rows.warnings()) index.add_warnings(warning);
  for (const pb::AbsentColumn& column : rows.AbsentColumns()) {
    if (index.records() > 0) *index.add_absent_columns() = column;
  }
  return absl::OkStatus();
}

// Where the records cannot be read in place, it makes their copy as it goes.
absl::Status ScanAndCopy(FileSystem& files, BatchStream& stream, const Features& features,
                         const pb::JobSpec& spec, Serial serial,
                         const std::function<bool()>& wanted, pb::FileIndex& index) {
  const pb::Dialect& dialect = stream.reader().dialect();
  if (dialect.separator() != 0) *index.mutable_dialect() = dialect;
  if (dialect.separator() != 0 || dialect.columns().empty()) {
    stream.SkipKeys();
    return Scan(stream, features, spec, nullptr, wanted, index);
  }
  const std::string name = absl::StrFormat("copy-%x", serial);
  SHOAL_ASSIGN_OR_RETURN(auto writer, files.Create(PathOfCopy(spec.output(), name)));
  CopyWriter copy(std::move(writer));
  SHOAL_RETURN_IF_ERROR(Scan(stream, features, spec, &copy, wanted, index));
  if (index.records() == 0) return absl::OkStatus();
  SHOAL_ASSIGN_OR_RETURN(const int64_t size, copy.Finish());
  pb::DataFile::Copy& made = *index.mutable_file()->mutable_copy();
  made.set_name(name);
  made.set_size(size);
  made.set_has_batches(true);
  return absl::OkStatus();
}

// False if the part has no records, because the first part has to read all of the file.
absl::StatusOr<bool> EnterPart(FileReader& file, ColumnReader& rows, pb::FileIndex& index) {
  if (!index.file().has_part()) return true;
  const pb::DataFile::Part& part = index.file().part();
  SHOAL_ASSIGN_OR_RETURN(const bool is_entered, rows.KeepTo(file, part));
  if (part.begin() > 0 && part.start_line() == 0)
    index.set_guessed_start(rows.next_position().value_or(Position()).offset);
  return is_entered || part.begin() == 0;
}

}  // namespace

absl::StatusOr<pb::FileIndex> IndexFile(FileSystem& files, const pb::DataFile& file,
                                        const pb::JobSpec& spec, Serial serial,
                                        const std::function<bool()>& wanted) {
  SHOAL_ASSIGN_OR_RETURN(const auto reader, files.Open(file.path()));
  if (reader->info().size != file.size()) return CheckAsListed(reader->info(), file);
  Fingerprinter fingerprinter(*reader, file);
  const Features features(spec.data());
  SHOAL_ASSIGN_OR_RETURN(
      BatchStream stream,
      BatchStream::Open(fingerprinter, {file.path(), features, LabelsOf(file)}, spec.model()));
  pb::FileIndex index;
  pb::DataFile& indexed = *index.mutable_file() = file;
  NoteTimes(reader->info(), indexed);
  indexed.clear_copy();

  SHOAL_ASSIGN_OR_RETURN(const bool has_records, EnterPart(fingerprinter, stream.reader(), index));
  if (has_records) {
    const absl::Status scanned = ScanAndCopy(files, stream, features, spec, serial, wanted, index);
    index.set_is_unreadable(index.guessed_start() > 0 && absl::IsInvalidArgument(scanned));
    if (index.is_unreadable()) return index;
    SHOAL_RETURN_IF_ERROR(scanned);
  }

  SHOAL_ASSIGN_OR_RETURN(const uint64_t fingerprint, fingerprinter.Finish());
  if (file.fingerprint() != 0 && fingerprint != file.fingerprint())
    return ChangedDuringJob(file.path() + " has other contents now");
  indexed.set_fingerprint(fingerprint);
  SHOAL_ASSIGN_OR_RETURN(const FileInfo afterwards, files.Stat(file.path()));
  SHOAL_RETURN_IF_ERROR(CheckAsListed(afterwards, indexed));
  return index;
}

}  // namespace shoal

#include "lib/data/indexer.h"

#include <algorithm>
#include <cmath>

#include "lib/core/hash.h"
#include "lib/core/status.h"
#include "lib/core/text.h"
#include "lib/data/record_stream.h"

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

void NoteLabel(std::string_view text, pb::FileIndex& index) {
  constexpr int kMostExamples = 4;
  constexpr size_t kLongestExample = 200;
  text = text.substr(0, kLongestExample);
  if (index.label_examples_size() < kMostExamples &&
      std::ranges::find(index.label_examples(), text) == index.label_examples().end()) {
    index.add_label_examples(std::string(text));
  }
}

// Two stray quotes make one field of all that lies between them, and that is still valid CSV.
void NoteSwallowedRecords(const DelimitedScanner& record, pb::FileIndex& index) {
  constexpr int kMostWarnings = 10;
  const int64_t last_line = record.next_position().line - 1;
  if (last_line == record.position().line || index.warnings_size() >= kMostWarnings) return;
  const int64_t expected = (last_line - record.position().line) * (std::ssize(record.fields()) - 1);
  for (const std::string_view field : record.fields()) {
    if (std::ranges::count(field, static_cast<char>(index.dialect().separator())) != expected)
      continue;
    index.add_warnings(
        absl::StrFormat("%s: a quoted field runs to line %d and looks like whole records; if the "
                        "quotes are text, quote their fields and double them",
                        record.Place(), last_line));
  }
}

absl::Status CheckSize(const FileReader& reader, const pb::DataFile& file) {
  if (reader.info().size == file.size()) return absl::OkStatus();
  return Error(absl::StatusCode::kFailedPrecondition,
               "%s changed during the job: it had %s and now has %s; put the original back",
               file.path(), Counted(file.size(), "byte"), WithCommas(reader.info().size));
}

}  // namespace

absl::StatusOr<pb::FileIndex> IndexFile(FileSystem& files, const pb::DataFile& file,
                                        const pb::JobSpec& spec,
                                        const std::function<bool()>& wanted) {
  SHOAL_ASSIGN_OR_RETURN(RecordStream stream,
                         RecordStream::Open(files, file.path(), spec, Labels::kNeeded));
  SHOAL_RETURN_IF_ERROR(CheckSize(stream.file(), file));
  pb::FileIndex index;
  *index.mutable_file() = file;
  *index.mutable_dialect() = stream.dialect().dialect;
  for (const std::string& warning : stream.dialect().warnings) index.add_warnings(warning);

  const Features features(spec.data());
  std::vector<double> numbers(features.numerics.size());
  std::vector<MomentSums> numeric_sums(numbers.size());
  MomentSums label_sums;
  DelimitedScanner& scanner = stream.scanner();
  int64_t records = 0;
  for (;; ++records) {
    SHOAL_ASSIGN_OR_RETURN(const bool more, scanner.Next());
    if (!more) break;
    if (records % kRecordsPerMark == 0) {
      if (!wanted()) return absl::CancelledError();
      index.add_mark_offsets(scanner.position().offset);
      index.add_mark_lines(scanner.position().line);
    }
    double label = 0;
    SHOAL_RETURN_IF_ERROR(stream.decoder().DecodeRaw(scanner, label, numbers));
    label_sums.Add(label);
    NoteSwallowedRecords(scanner, index);
    if (records < kRecordsPerMark) NoteLabel(stream.decoder().LabelText(scanner), index);
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (features.numerics[i].transform == pb::FeatureSpec::standardize) {
        numeric_sums[i].Add(numbers[i]);
      }
    }
  }
  index.set_records(records);
  index.set_lines(scanner.next_position().line - 1);
  *index.mutable_label() = label_sums.ToProto();
  for (const MomentSums& sums : numeric_sums) *index.add_numerics() = sums.ToProto();
  SHOAL_ASSIGN_OR_RETURN(const uint64_t fingerprint, Fingerprint(stream.file()));
  index.mutable_file()->set_fingerprint(fingerprint);
  return index;
}

absl::StatusOr<uint64_t> Fingerprint(FileReader& file) {
  constexpr int64_t kPiece = 128 << 10;  // Part of the stored format.
  std::vector<char> piece(kPiece);
  uint64_t hash = 0;
  for (int64_t offset = 0; offset < file.info().size; offset += kPiece) {
    SHOAL_ASSIGN_OR_RETURN(const size_t size, file.ReadAt(offset, piece));
    hash = HashBytes({piece.data(), size}, hash);
  }
  return hash;
}

absl::StatusOr<std::unique_ptr<FileReader>> OpenUnchanged(FileSystem& files,
                                                          const pb::DataFile& file) {
  SHOAL_ASSIGN_OR_RETURN(auto reader, files.Open(file.path()));
  SHOAL_RETURN_IF_ERROR(CheckSize(*reader, file));
  return reader;
}

}  // namespace shoal

#include "lib/data/sources/indexer.h"

#include <algorithm>
#include <optional>

#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/data/sources/batch_stream.h"
#include "lib/data/sources/data_copy.h"
#include "lib/data/sources/file_summary.h"
#include "lib/data/sources/fingerprint.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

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

absl::Status NoteBadRecord(const std::string& flaw, const pb::DataSpec& data,
                           pb::FileIndex& index) {
  index.set_bad_records(index.bad_records() + 1);
  index.set_last_flaw(Printable(flaw));
  if (index.bad_records() <= kMostFlawsLogged) index.add_first_flaws(index.last_flaw());
  // A stream's allowance is a rate, which only its master can judge.
  if (data.has_stream()) return absl::OkStatus();
  return CheckBadRecords(index.bad_records(), data, index.last_flaw());
}

absl::Status Scan(BatchStream& stream, const Features& features, CopyWriter* copy,
                  const std::function<bool()>& wanted, pb::FileIndex& index) {
  ColumnReader& rows = stream.reader();
  FileSummary summary(features, index.file().for_evaluation());
  const bool has_holdout = features.data().has_holdout();
  int64_t held_out = 0;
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
      if (has_holdout) index.add_mark_held_out(held_out);
    }
    held_out += std::ranges::count(stream.batch().held_out, 1);
    if (copy != nullptr) SHOAL_RETURN_IF_ERROR(copy->Add(stream.batch()));
    SHOAL_RETURN_IF_ERROR(NoteBatch(stream, features, &summary, index));
  }
  summary.WriteTo(index);
  if (has_holdout) index.add_mark_held_out(held_out);
  if (copy == nullptr) index.add_mark_checksums(rows.Checksum());
  NoteEnd(rows, index);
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
    return Scan(stream, features, nullptr, wanted, index);
  }
  const std::string name = absl::StrFormat("copy-%x", serial);
  SHOAL_ASSIGN_OR_RETURN(auto writer, files.Create(PathOfCopy(spec.output(), name)));
  CopyWriter copy(std::move(writer));
  SHOAL_RETURN_IF_ERROR(Scan(stream, features, &copy, wanted, index));
  if (index.records() == 0) return absl::OkStatus();
  SHOAL_ASSIGN_OR_RETURN(const int64_t size, copy.Finish());
  pb::DataFile::Copy& made = *index.mutable_file()->mutable_copy();
  made.set_name(name);
  made.set_size(size);
  made.set_has_batches(true);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> EnterPart(FileReader& file, ColumnReader& rows, pb::FileIndex& index) {
  if (!index.file().has_part()) return true;
  const pb::DataFile::Part& part = index.file().part();
  SHOAL_ASSIGN_OR_RETURN(const bool is_entered, rows.KeepTo(file, part));
  if (part.begin() > 0 && part.start_line() == 0)
    index.set_guessed_start(rows.next_position().value_or(Position()).offset);
  return is_entered || part.begin() == 0;
}

absl::Status NoteBatch(BatchStream& stream, const Features& features, FileSummary* summary,
                       pb::FileIndex& index, int64_t from_record) {
  if (summary != nullptr) summary->Begin(stream);
  const RawBatch& batch = stream.batch();
  for (size_t i = std::max<int64_t>(0, from_record - index.records()); i < batch.size(); ++i) {
    if (batch.states[i] == RawBatch::State::kUnlabelled) {
      index.set_unlabelled_records(index.unlabelled_records() + 1);
    } else if (batch.states[i] == RawBatch::State::kBad) {
      SHOAL_RETURN_IF_ERROR(NoteBadRecord(batch.flaws.at(i), features.data(), index));
    } else if (summary != nullptr) {
      SHOAL_RETURN_IF_ERROR(summary->Add(stream, i));
      if (index.records() < kRecordsPerMark && !features.label_columns().empty())
        NoteLabel(stream.LabelText(i), index);
    }
  }
  index.set_records(index.records() + static_cast<int64_t>(batch.size()));
  return absl::OkStatus();
}

void NoteEnd(ColumnReader& rows, pb::FileIndex& index) {
  index.set_end_offset(rows.next_position().value_or(Position()).offset);
  index.set_lines(rows.last_line());
  for (const std::string& warning : rows.warnings()) index.add_warnings(warning);
  for (const pb::AbsentColumn& column : rows.AbsentColumns()) {
    if (index.records() > 0) *index.add_absent_columns() = column;
  }
}

absl::StatusOr<pb::FileIndex> IndexFile(FileSystem& files, const pb::DataFile& file,
                                        const pb::JobSpec& spec, Serial serial,
                                        const std::function<bool()>& wanted,
                                        const IdObserver& keep) {
  SHOAL_ASSIGN_OR_RETURN(const auto reader, files.Open(file.path()));
  if (reader->info().size != file.size()) return CheckAsListed(reader->info(), file);
  Fingerprinter fingerprinter(*reader, file);
  const Features features(spec);
  SHOAL_ASSIGN_OR_RETURN(BatchStream stream,
                         BatchStream::Open(fingerprinter, {file.path(), features, LabelsOf(file)}));
  if (!file.for_evaluation()) stream.ObserveIds(keep, Observed::kKept);
  pb::FileIndex index;
  pb::DataFile& indexed = *index.mutable_file() = file;
  NoteTimes(reader->info(), indexed);
  indexed.clear_copy();
  indexed.clear_ids();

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

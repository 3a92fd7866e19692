#include "lib/data/sources/task_reader.h"

#include <numeric>

#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/data/decoding/decoder.h"
#include "lib/data/formats/open.h"
#include "lib/data/sources/fingerprint.h"
#include "lib/io/checksum.h"

namespace shoal {
namespace {

// One span's bytes, fetched or not, with the checksum of those that have been read in order.
class SpanBytes final : public FileReader {
 public:
  SpanBytes(const pb::Span& span, FileReader* file, std::string fetched)
      : span_(span),
        file_(file),
        fetched_(std::move(fetched)),
        info_{.size = span.end_offset()},
        checked_(span.begin_offset()),
        checksum_(span.begin_checksum()) {}

  const FileInfo& info() const override { return info_; }

  absl::StatusOr<size_t> ReadAt(int64_t offset, std::span<char> buffer) override {
    const size_t from = std::min<size_t>(offset - span_.begin_offset(), fetched_.size());
    SHOAL_ASSIGN_OR_RETURN(const size_t size,
                           file_ != nullptr ? file_->ReadAt(offset, buffer)
                                            : fetched_.copy(buffer.data(), buffer.size(), from));
    if (offset == checked_ && span_.has_end_checksum()) {
      checksum_ = Crc32c({buffer.data(), size}, checksum_);
      checked_ += static_cast<int64_t>(size);
    }
    return size;
  }

  // It reads what is left of the span.
  absl::StatusOr<bool> IsAsIndexed() {
    constexpr int64_t kAtOnce = 128 << 10;
    if (!span_.has_end_checksum()) return true;
    for (std::string rest; checked_ < span_.end_offset();) {
      rest.resize(std::min(kAtOnce, span_.end_offset() - checked_));
      SHOAL_ASSIGN_OR_RETURN(const size_t size, ReadAt(checked_, rest));
      if (size == 0) return false;
    }
    return checksum_ == span_.end_checksum();
  }

 private:
  const pb::Span& span_;
  FileReader* const file_;  // Null if they are fetched.
  const std::string fetched_;
  const FileInfo info_;
  int64_t checked_;
  uint32_t checksum_;
};

}  // namespace

int TaskRecords::Fill(size_t first, size_t count, Records& batch) const {
  SHOAL_CHECK(first <= order.size());
  count = std::min(count, order.size() - first);
  batch.Clear();
  constexpr size_t kAhead = 8;
  for (size_t i = first; i < first + count; ++i) {
    if (i + kAhead < order.size() && order[i + kAhead] != kBad) good.Prefetch(order[i + kAhead]);
    if (order[i] != kBad) batch.AddFrom(good, order[i]);
  }
  return static_cast<int>(count - batch.size());
}

// The reading of one task.
class TaskReader::Reading {
 public:
  Reading(TaskReader& reader, FileSystem& files, const pb::TaskData& task, FetchedTask& fetched)
      : reader_(reader),
        files_(files),
        task_(task),
        fetched_(fetched),
        places_(task.records()),
        records_{reader.NewRecords(), places_} {
    std::iota(places_.begin(), places_.end(), 0);
    if (task.has_shuffle_seed()) Random(task.shuffle_seed()).Shuffle(std::span(places_));
    if (!task.has_sampling_seed()) records_.good.Reserve(places_.size());
  }

  absl::Status ReadSpan(int number) {
    const pb::Span& span = task_.spans(number);
    const pb::DataFile& file = task_.sources(span.source()).file();
    const std::string path = PathToRead(file, reader_.output_);
    const absl::StatusOr<std::unique_ptr<SpanBytes>> bytes = Open(number, path);
    if (!file.has_copy()) return bytes.ok() ? ReadInPlace(span, **bytes) : bytes.status();
    absl::Status status = bytes.ok() ? ReadFromCopy(span, **bytes) : bytes.status();
    if (!absl::IsInvalidArgument(status) && !absl::IsNotFound(status)) return status;
    if (task_.is_of_portion()) {
      return Error(absl::StatusCode::kDataLoss,
                   "%s, the job's copy of %s, is damaged or gone; roll the job back to an earlier "
                   "checkpoint, or skip those records with shoal rollback --skip",
                   path, file.path());
    }
    files_.Remove(path).IgnoreError();
    return Error(absl::StatusCode::kDataLoss,
                 "%s, the job's copy of %s, is damaged or gone; run the job again to make it anew",
                 path, file.path());
  }

  TaskRecords Finish() && {
    if (task_.spans().empty()) std::ranges::fill(records_.order, TaskRecords::kBad);
    SHOAL_CHECK(task_.spans().empty() || taken_ == places_.size());
    return std::move(records_);
  }

 private:
  absl::Status ReadFromCopy(const pb::Span& span, SpanBytes& bytes) {
    int64_t next = -span.skip();
    const auto take = [&](const RawBatch& batch) { TakeWanted(span, batch, next); };
    SHOAL_RETURN_IF_ERROR(
        reader_.copies_.Read(bytes, span.begin_offset(), span.end_offset(), take));
    return next < span.records() ? Invalid("it lacks records") : absl::OkStatus();
  }

  absl::Status ReadInPlace(const pb::Span& span, SpanBytes& bytes) {
    absl::Status parsed = Parse(span, bytes);
    SHOAL_ASSIGN_OR_RETURN(const bool is_as_indexed, bytes.IsAsIndexed());
    if (is_as_indexed) return parsed;
    return ChangedDuringJob(absl::StrFormat("%s has other contents now, in lines %d to %d",
                                            task_.sources(span.source()).file().path(),
                                            span.begin_line(), span.end_line()));
  }

  absl::Status Parse(const pb::Span& span, SpanBytes& bytes) {
    const pb::TaskData::Source& source = task_.sources(span.source());
    const std::string& path = source.file().path();
    if (!decoders_.contains(span.source())) {
      SHOAL_ASSIGN_OR_RETURN(
          Decoder decoder,
          Decoder::Create(reader_.features_, path, source.dialect(), LabelsOf(source.file())));
      decoders_.emplace(span.source(), std::move(decoder));
    }
    Decoder& decoder = decoders_.at(span.source());
    const auto columns = ReenterColumns(
        bytes, path, source.dialect(), {span.begin_offset(), span.begin_line()}, span.end_offset());
    for (int64_t next = -span.skip(); next < span.records();) {
      // A batch is all wanted or all not, so that none is decoded for nothing. Only decoding shows
      // which records a column holds out.
      const bool is_wanted = is_by_column() || IsWanted(span, next);
      const int64_t largest = RecordsPerBatch(source.dialect().columns_size());
      const int64_t most = std::min(span.records() - next, largest);
      int64_t alike = is_by_column() ? largest : 1;
      while (alike < most && IsWanted(span, next + alike) == is_wanted) ++alike;
      SHOAL_ASSIGN_OR_RETURN(const bool more, columns->Next(alike));
      if (!more)
        return ChangedDuringJob(
            absl::StrFormat("%s has fewer records near line %d", path, span.begin_line()));
      if (!is_wanted) {
        next += static_cast<int64_t>(columns->batch().size());
        continue;
      }
      const RawBatch& batch = decoder.Decode(*columns);
      if (!batch.flaws.empty() && !source.has_bad_records())
        return ChangedDuringJob(batch.flaws.begin()->second);
      TakeWanted(span, batch, next);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<SpanBytes>> Open(int number, const std::string& path) {
    const pb::Span& span = task_.spans(number);
    if (fetched_.bytes.contains(number)) {
      SHOAL_ASSIGN_OR_RETURN(std::string bytes, fetched_.bytes.at(number).get());
      return std::make_unique<SpanBytes>(span, nullptr, std::move(bytes));
    }
    if (open_source_ != span.source()) {
      SHOAL_ASSIGN_OR_RETURN(file_, files_.Open(path));
      open_source_ = span.source();
    }
    return std::make_unique<SpanBytes>(span, file_.get(), "");
  }

  // `next` counts the span's records.
  void TakeWanted(const pb::Span& span, const RawBatch& batch, int64_t& next) {
    const bool wants_held_out = task_.filter() == pb::TaskData::HELD_OUT_BY_COLUMN;
    for (size_t i = 0; i < batch.size(); ++i) {
      if (batch.is_held_out(i) != wants_held_out) continue;
      if (IsWanted(span, next)) Take(batch, i, span.ordinal() + next);
      ++next;
    }
    if (reader_.keeps_names_)
      records_.tag_names.insert(batch.tag_names.begin(), batch.tag_names.end());
  }

  void Take(const RawBatch& batch, size_t record, int64_t ordinal) {
    uint32_t& place = records_.order[places_[taken_++]] = TaskRecords::kBad;
    if (!batch.is_good(record)) return;
    RawRecord raw = batch[record];
    if (task_.has_sampling_seed() && reader_.features_.IsNegative(raw.labels)) {
      const double share = reader_.features_.data().negative_sampling();
      if (Random(SubSeed(task_.sampling_seed(), ordinal)).Uniform() >= share) return;
      // It stands for those that are left out, which keeps predictions calibrated.
      raw.weight /= static_cast<float>(share);
    }
    place = records_.good.size();
    reader_.transformer_.Add(raw, records_.good);
  }

  bool is_by_column() const { return task_.filter() >= pb::TaskData::NOT_HELD_OUT_BY_COLUMN; }

  // `record` counts from the span's first.
  bool IsWanted(const pb::Span& span, int64_t record) const {
    if (record < 0 || record >= span.records()) return false;
    if (task_.filter() == pb::TaskData::ALL || is_by_column()) return true;
    return reader_.holdout_.Holds(span.ordinal() + record) ==
           (task_.filter() == pb::TaskData::HELD_OUT);
  }

  TaskReader& reader_;
  FileSystem& files_;
  const pb::TaskData& task_;
  FetchedTask& fetched_;
  std::vector<uint32_t> places_;  // In the shuffled order, by the order of reading.
  TaskRecords records_;
  size_t taken_ = 0;
  int open_source_ = -1;
  std::unique_ptr<FileReader> file_;
  std::map<int, Decoder> decoders_;  // By source.
};

TaskReader::TaskReader(const pb::JobSpec& spec, const pb::Statistics& statistics)
    : features_(spec),
      output_(spec.output()),
      holdout_(spec),
      keeps_names_(!spec.evaluation().segments().empty()),
      transformer_(features_, statistics) {}

absl::StatusOr<TaskRecords> TaskReader::Read(
    TaskFetcher& fetcher, const pb::TaskData& task,
    const google::protobuf::RepeatedPtrField<pb::TaskData>& upcoming) {
  FetchedTask fetched = fetcher.Take(task, output_);
  for (const pb::TaskData& later : upcoming) fetcher.Prefetch(later, output_);
  Reading reading(*this, fetcher.files(), task, fetched);
  absl::Status status;
  for (int span = 0; span < task.spans_size() && status.ok(); ++span)
    status = reading.ReadSpan(span);
  // A file's new size or time is the best account of an error too.
  for (int i = 0; i < task.sources_size() && !task.is_of_portion(); ++i)
    SHOAL_RETURN_IF_ERROR(CheckUnchanged(fetcher.files(), task.sources(i).file(), fetched));
  SHOAL_RETURN_IF_ERROR(status);
  return std::move(reading).Finish();
}

// The time of any change is no reason to look here, since mounting a volume can move that for all
// files. Checksums vouch for the bytes that are trained on.
absl::Status TaskReader::CheckUnchanged(FileSystem& files, const pb::DataFile& file,
                                        const FetchedTask& fetched) {
  const std::pair key(file.path(), file.part().begin());
  const absl::StatusOr<FileInfo> info = fetched.infos.contains(file.path())
                                            ? fetched.infos.at(file.path()).get()
                                            : files.Stat(file.path());
  const int64_t time = touched_.contains(key) ? touched_.at(key) : file.modified_nanos();
  if (info.ok() && info->size == file.size() && info->modified_nanos == time)
    return absl::OkStatus();
  pb::DataFile known = file;
  SHOAL_ASSIGN_OR_RETURN(const std::optional<std::string> change, ChangeOf(files, known));
  if (change) return ChangedDuringJob(*change);
  touched_[key] = known.modified_nanos();
  return absl::OkStatus();
}

}  // namespace shoal

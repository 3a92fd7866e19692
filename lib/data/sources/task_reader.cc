#include "lib/data/sources/task_reader.h"

#include <numeric>

#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/data/decoding/decoder.h"
#include "lib/data/formats/open.h"
#include "lib/data/sources/fingerprint.h"

namespace shoal {
namespace {

absl::Status Changed(const std::string& how) {
  return Invalid(
      "the data changed during the job: %s; put the original back, and run the job again", how);
}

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
  Reading(TaskReader& reader, FileSystem& files, const pb::TaskData& task)
      : reader_(reader),
        files_(files),
        task_(task),
        places_(task.records()),
        records_{reader.NewRecords(), places_} {
    std::iota(places_.begin(), places_.end(), 0);
    if (task.has_shuffle_seed()) Random(task.shuffle_seed()).Shuffle(std::span(places_));
    records_.good.Reserve(places_.size());
  }

  absl::Status ReadSpan(const pb::Span& span) {
    const pb::DataFile& file = task_.sources(span.source()).file();
    if (!file.has_copy()) return ReadInPlace(span);
    const std::string path = PathOfCopy(reader_.output_, file.copy().name());
    absl::Status status = ReadFromCopy(span, path);
    if (!absl::IsInvalidArgument(status) && !absl::IsNotFound(status)) return status;
    files_.Remove(path).IgnoreError();
    return Error(absl::StatusCode::kDataLoss,
                 "%s, the job's copy of %s, is damaged or gone; run the job again to make it anew",
                 path, file.path());
  }

  TaskRecords Finish() && {
    SHOAL_CHECK(taken_ == places_.size());
    return std::move(records_);
  }

 private:
  absl::Status ReadFromCopy(const pb::Span& span, const std::string& path) {
    SHOAL_RETURN_IF_ERROR(Open(span.source(), path));
    int64_t next = -span.skip();
    const auto take = [&](const RawBatch& batch) {
      for (size_t i = 0; i < batch.size(); ++i, ++next) {
        if (IsWanted(span, next)) Take(batch, i);
      }
    };
    SHOAL_RETURN_IF_ERROR(
        reader_.copies_.Read(*file_, span.begin_offset(), span.end_offset(), take));
    return next < span.records() ? Invalid("it lacks records") : absl::OkStatus();
  }

  absl::Status ReadInPlace(const pb::Span& span) {
    const pb::TaskData::Source& source = task_.sources(span.source());
    const std::string& path = source.file().path();
    SHOAL_RETURN_IF_ERROR(Open(span.source(), path));
    if (!decoders_.contains(span.source())) {
      SHOAL_ASSIGN_OR_RETURN(Decoder decoder,
                             Decoder::Create(reader_.features_, reader_.model_, path,
                                             source.dialect(), LabelsOf(source.file())));
      decoders_.emplace(span.source(), std::move(decoder));
    }
    Decoder& decoder = decoders_.at(span.source());
    const auto columns =
        ReenterColumns(*file_, path, source.dialect(), {span.begin_offset(), span.begin_line()},
                       span.end_offset());
    for (int64_t next = -span.skip(); next < span.records();) {
      // A batch is all wanted or all not, so that none is decoded for nothing.
      const bool is_wanted = IsWanted(span, next);
      const int64_t most = std::min<int64_t>(span.records() - next,
                                             RecordsPerBatch(source.dialect().columns_size()));
      int64_t alike = 1;
      while (alike < most && IsWanted(span, next + alike) == is_wanted) ++alike;
      SHOAL_ASSIGN_OR_RETURN(const bool more, columns->Next(alike));
      if (!more)
        return Changed(
            absl::StrFormat("%s has fewer records near line %d", path, span.begin_line()));
      next += static_cast<int64_t>(columns->batch().size());
      if (!is_wanted) continue;
      const RawBatch& batch = decoder.Decode(*columns);
      if (!batch.flaws.empty() && !source.has_bad_records())
        return Changed(batch.flaws.begin()->second);
      for (size_t i = 0; i < batch.size(); ++i) Take(batch, i);
    }
    return absl::OkStatus();
  }

  absl::Status Open(int source, const std::string& path) {
    if (open_source_ == source) return absl::OkStatus();
    SHOAL_ASSIGN_OR_RETURN(file_, files_.Open(path));
    open_source_ = source;
    return absl::OkStatus();
  }

  void Take(const RawBatch& batch, size_t record) {
    const bool is_good = batch.is_good(record);
    records_.order[places_[taken_++]] = is_good ? records_.good.size() : TaskRecords::kBad;
    if (is_good) reader_.transformer_.Add(batch[record], records_.good);
  }

  // `record` counts from the span's first.
  bool IsWanted(const pb::Span& span, int64_t record) const {
    if (record < 0 || record >= span.records()) return false;
    return task_.filter() == pb::TaskData::ALL || reader_.holdout_.Holds(span.ordinal() + record) ==
                                                      (task_.filter() == pb::TaskData::HELD_OUT);
  }

  TaskReader& reader_;
  FileSystem& files_;
  const pb::TaskData& task_;
  std::vector<uint32_t> places_;  // In the shuffled order, by the order of reading.
  TaskRecords records_;
  size_t taken_ = 0;
  int open_source_ = -1;
  std::unique_ptr<FileReader> file_;
  std::map<int, Decoder> decoders_;  // By source.
};

TaskReader::TaskReader(const pb::JobSpec& spec, const pb::Statistics& statistics)
    : features_(spec.data()),
      model_(spec.model()),
      output_(spec.output()),
      holdout_(spec),
      transformer_(features_, statistics) {}

absl::StatusOr<TaskRecords> TaskReader::Read(FileSystem& files, const pb::TaskData& task) {
  Reading reading(*this, files, task);
  absl::Status status;
  for (const pb::Span& span : task.spans()) {
    if (status.ok()) status = reading.ReadSpan(span);
  }
  // Afterwards, so that a change during the reading shows too. It is also the best account of an
  // error.
  for (const pb::TaskData::Source& source : task.sources())
    SHOAL_RETURN_IF_ERROR(CheckUnchanged(files, source.file()));
  SHOAL_RETURN_IF_ERROR(status);
  return std::move(reading).Finish();
}

absl::Status TaskReader::CheckUnchanged(FileSystem& files, const pb::DataFile& file) {
  pb::DataFile known = file;
  if (touched_.contains(file.path())) known.set_modified_nanos(touched_.at(file.path()));
  SHOAL_ASSIGN_OR_RETURN(const std::optional<std::string> change, ChangeOf(files, known));
  if (change) return Changed(*change);
  if (known.modified_nanos() != file.modified_nanos())
    touched_[file.path()] = known.modified_nanos();
  return absl::OkStatus();
}

}  // namespace shoal

#include "lib/data/task_reader.h"

#include <numeric>

#include "lib/core/random.h"
#include "lib/core/status.h"
#include "lib/data/decoder.h"
#include "lib/data/holdout.h"
#include "lib/data/indexer.h"

namespace shoal {
namespace {

class TaskReader {
 public:
  TaskReader(const pb::TaskData& task, const pb::JobSpec& spec, const pb::Statistics& statistics)
      : task_(task),
        spec_(spec),
        statistics_(statistics),
        holdout_(spec),
        places_(task.records()),
        records_(Features(spec.data()), task.records()) {
    std::iota(places_.begin(), places_.end(), 0);
    if (task.has_shuffle_seed()) Random(task.shuffle_seed()).Shuffle(std::span(places_));
  }

  absl::StatusOr<Records> Read(FileSystem& files) && {
    std::vector<Decoder> decoders;
    for (const pb::TaskData::Source& source : task_.sources()) {
      SHOAL_ASSIGN_OR_RETURN(Decoder decoder, Decoder::Create(spec_, source.file().path(),
                                                              source.dialect(), Labels::kNeeded));
      decoders.push_back(std::move(decoder));
    }
    for (const pb::Span& span : task_.spans()) {
      SHOAL_RETURN_IF_ERROR(ReadSpan(files, span, decoders[span.source()]));
    }
    SHOAL_CHECK(decoded_ == places_.size());
    return std::move(records_);
  }

 private:
  absl::Status ReadSpan(FileSystem& files, const pb::Span& span, const Decoder& decoder) {
    const pb::TaskData::Source& source = task_.sources(span.source());
    SHOAL_ASSIGN_OR_RETURN(const auto file, OpenUnchanged(files, source.file()));
    DelimitedScanner scanner(*file, source.file().path(),
                             static_cast<char>(source.dialect().separator()),
                             {span.begin_offset(), span.begin_line()}, span.end_offset());
    for (int64_t i = -span.skip(); i < span.records(); ++i) {
      SHOAL_ASSIGN_OR_RETURN(const bool more, scanner.Next());
      if (!more) {
        return Error(absl::StatusCode::kFailedPrecondition,
                     "%s changed during the job, near line %d; put the original back",
                     source.file().path(), span.begin_line());
      }
      if (i < 0 || !Passes(span.ordinal() + i)) continue;
      SHOAL_RETURN_IF_ERROR(decoder.Decode(scanner, statistics_, records_, places_[decoded_++]));
    }
    return absl::OkStatus();
  }

  bool Passes(int64_t ordinal) const {
    return task_.filter() == pb::TaskData::ALL ||
           holdout_.Holds(ordinal) == (task_.filter() == pb::TaskData::HELD_OUT);
  }

  const pb::TaskData& task_;
  const pb::JobSpec& spec_;
  const pb::Statistics& statistics_;
  const Holdout holdout_;
  std::vector<uint32_t> places_;  // Each record is decoded straight into its shuffled place.
  Records records_;
  size_t decoded_ = 0;
};

}  // namespace

absl::StatusOr<Records> ReadTask(FileSystem& files, const pb::TaskData& task,
                                 const pb::JobSpec& spec, const pb::Statistics& statistics) {
  return TaskReader(task, spec, statistics).Read(files);
}

}  // namespace shoal

#include "lib/stream/portion.h"

#include <cmath>

#include "lib/base/random.h"

namespace shoal {
namespace {

// So many that batchSize of them are expected to be left by negativeSampling.
int RecordsInBatch(const pb::JobSpec& spec, const pb::FileIndex& index) {
  constexpr double kLongestBatch = 1 << 20;
  if (!spec.data().has_negative_sampling()) return spec.training().batch_size();
  const double left_out = (1 - spec.data().negative_sampling()) *
                          static_cast<double>(index.negatives()) /
                          static_cast<double>(index.records());
  return static_cast<int>(
      std::min(kLongestBatch, std::round(spec.training().batch_size() / (1 - left_out))));
}

EpochShape ShapeOf(int64_t records, int batch_records, const pb::TrainingSpec& training) {
  constexpr int64_t kMostRecordsInSplit = 16384;
  const int64_t batches = DivideUp(records, batch_records);
  const int64_t splits =
      DivideUp(batches, std::max<int64_t>(1, kMostRecordsInSplit / batch_records));
  if (training.mode() != pb::TrainingSpec::sync) return {batches, splits, 0};
  const auto lanes = static_cast<int>(std::min<int64_t>(training.batches_per_step(), batches));
  return {batches, std::min(batches, DivideUp(splits, lanes) * lanes), lanes};
}

}  // namespace

pb::Portion& AppendPortion(const pb::JobSpec& spec, const pb::Ingested& ingested,
                           int64_t first_record, pb::StreamState& stream) {
  pb::Portion& portion = *stream.add_portions();
  portion.set_copy(ingested.index().file().copy().name());
  *portion.mutable_runs() = ingested.runs();
  portion.set_first_record(first_record);
  portion.set_records(ingested.index().records() - first_record);
  portion.set_batch_records(RecordsInBatch(spec, ingested.index()));
  pb::PortionShape& cut = *portion.mutable_cut();
  *cut.mutable_shape() =
      ShapeOf(portion.records(), portion.batch_records(), spec.training()).ToProto();
  cut.set_first_split(stream.next_split());
  cut.set_first_version(stream.next_version());
  if (ingested.has_ids())
    (*portion.mutable_ids() = ingested.ids()).set_attempt(EndSplitOf(portion));
  stream.set_next_split(EndSplitOf(portion));
  stream.set_next_version(EndVersionOf(portion));
  stream.set_records(stream.records() + portion.records());
  return portion;
}

int64_t EndSplitOf(const pb::Portion& portion) {
  return portion.cut().first_split() + portion.cut().shape().tasks();
}

int64_t EndVersionOf(const pb::Portion& portion) {
  return portion.cut().first_version() + EpochShape(portion.cut().shape()).VersionAfter(1);
}

pb::TaskData DataOf(const pb::JobSpec& spec, const pb::Portion& portion, int64_t split) {
  const EpochShape shape(portion.cut().shape());
  const auto record_at = [&](int64_t of_split) {
    const int64_t batches = shape.BatchesBefore(of_split - portion.cut().first_split());
    return portion.first_record() + std::min(portion.records(), batches * portion.batch_records());
  };
  const int64_t begin = record_at(split);
  const int64_t end = record_at(split + 1);

  pb::TaskData data;
  data.set_is_of_portion(true);
  data.set_records(end - begin);
  data.set_batch_records(portion.batch_records());
  const uint64_t seed = spec.training().seed();
  if (spec.data().shuffle()) data.set_shuffle_seed(SubSeed(seed, Purpose::kRecordOrder, split));
  if (spec.data().has_negative_sampling())
    data.set_sampling_seed(SubSeed(seed, Purpose::kSampling, split));
  pb::DataFile& file = *data.add_sources()->mutable_file();
  file.set_path(portion.origin());
  file.mutable_copy()->set_name(portion.copy());
  if (portion.is_skipped()) return data;

  pb::Span& span = *data.add_spans();
  span.set_records(end - begin);
  int64_t offset = 0;
  for (int64_t run = 0, record = 0; record < end; ++run) {
    if (record <= begin) {
      span.set_begin_offset(offset);
      span.set_skip(begin - record);
    }
    record += portion.runs().records(static_cast<int>(run));
    offset += portion.runs().bytes(static_cast<int>(run));
  }
  span.set_end_offset(offset);
  return data;
}

pb::BatchPlace PlaceOf(const pb::PortionShape& cut, const BatchId& batch, int64_t version) {
  const EpochShape shape(cut.shape());
  const BatchId within{batch.split - cut.first_split(), batch.index};
  pb::BatchPlace place;
  place.set_ends_split(shape.EndsSplit(within));
  if (!shape.sync()) return place;
  place.set_lane(shape.LaneOf(within.split));
  place.set_lanes(shape.LanesAt(version - cut.first_version()));
  return place;
}

}  // namespace shoal

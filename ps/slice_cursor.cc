#include "ps/slice_cursor.h"

#include <algorithm>

#include "lib/base/repeated.h"

namespace shoal {

size_t CountKeys(const pb::Slice& slice) {
  size_t keys = 0;
  for (const pb::Slice::Table& table : slice.tables()) keys += table.keys_size();
  return keys;
}

size_t ValuesIn(const pb::Slice& slice, bool with_dense, const StoreConfig& config) {
  size_t values = with_dense ? config.dense().SizeIn(View(slice.partitions())) : 0;
  for (int t = 0; t < config.tables(); ++t) values += slice.tables(t).keys_size() * config.width(t);
  return values;
}

size_t ValuesPulledBy(const pb::PsRequest& request, const StoreConfig& config) {
  size_t values = 0;
  for (const pb::Pull& pull : request.pulls())
    values += ValuesIn(pull.slice(), !pull.without_dense(), config);
  return values;
}

SliceCursor::SliceCursor(const pb::Slice& slice) : slice_(slice) {
  for (const pb::Slice::Table& table : slice.tables()) keys_.push_back(View(table.keys()));
}

std::span<const Key> SliceCursor::TakeKeys(int table) {
  return TakeFront(keys_[table], slice_.tables(table).counts(position_));
}

PushCursor::PushCursor(const StoreConfig& config, const pb::Push& push, const pb::Slice& slice,
                       std::span<const Table::Row> rows, std::span<const float> gradients,
                       pb::Pushed& pushed)
    : SliceCursor(slice),
      config_(config),
      push_(push),
      pushed_(pushed),
      share_{.batch = BatchId::From(push.batch()),
             .trained = push.trained(),
             .skipped = push.skipped(),
             .tables = std::vector<Gradient::Rows>(config.tables()),
             .contention = {push.lag(), push.crowding()},
             .rate_cuts = push.rate_cuts(),
             .place = config.is_stream() ? &push.place() : nullptr},
      rows_(rows),
      gradients_(gradients),
      uses_(View(push.uses())) {}

void PushCursor::Serve(HeldPartition& held, int64_t max_staleness) {
  const Partition& partition = *held.partition();
  // One partition counts the scores, so that each batch counts once.
  share_.score_sums = this->partition() == 0 ? View(push_.score_sums()) : std::span<const double>();
  for (int t = 0; t < config_.tables(); ++t) {
    const std::span<const Key> keys = TakeKeys(t);
    share_.tables[t] = {keys, TakeFront(gradients_, keys.size() * config_.width(t)),
                        TakeFront(uses_, uses_.empty() ? 0 : keys.size()),
                        TakeFront(rows_, rows_.empty() ? 0 : keys.size())};
  }
  share_.dense = TakeFront(gradients_, partition.dense_weights().size());
  const int64_t pulled_version = push_.versions(position_++);
  const Partition::Answer answer = held.Take(share_, pulled_version, max_staleness);
  if (answer.outcome == pb::Pushed::ACCEPTED)
    pushed_.set_lag(std::max(pushed_.lag(), partition.version() - 1 - pulled_version));
  pushed_.add_outcomes(answer.outcome);
  pushed_.add_next(answer.next);
}

PullCursor::PullCursor(const StoreConfig& config, const pb::Pull& pull,
                       std::vector<Table::Row>& rows, std::span<float> weights, pb::Pulled& pulled)
    : SliceCursor(pull.slice()), config_(config), pull_(pull), pulled_(pulled), weights_(weights) {
  rows.resize(CountKeys(slice_));
  rows_ = rows;
}

void PullCursor::Serve(const Partition& partition) {
  const auto missing =
      pull_.for_prediction() ? Partition::Missing::kZeros : Partition::Missing::kFirstValue;
  pulled_.add_versions(partition.version());
  for (int t = 0; t < config_.tables(); ++t) {
    const std::span<const Key> keys = TakeKeys(t);
    partition.Read(t, keys, missing, TakeFront(weights_, keys.size() * config_.width(t)).data(),
                   TakeFront(rows_, keys.size()).data());
  }
  if (const std::span<const float> dense = partition.dense_weights(); !pull_.without_dense())
    std::copy_n(dense.data(), dense.size(), TakeFront(weights_, dense.size()).data());
  ++position_;
}

}  // namespace shoal

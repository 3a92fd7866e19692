#include "ps/slice_cursor.h"

#include <utility>

#include "lib/base/repeated.h"

namespace shoal {
namespace {

// Cuts the first `count` values off `rest`.
template <typename T>
std::span<const T> TakeFront(std::span<const T>& rest, size_t count) {
  return std::exchange(rest, rest.subspan(count)).first(count);
}

}  // namespace

SliceCursor::SliceCursor(const pb::Slice& slice) : slice_(slice) {
  for (const pb::Slice::Table& table : slice.tables()) keys_.push_back(View(table.keys()));
}

std::span<const Key> SliceCursor::TakeKeys(int table) {
  return TakeFront(keys_[table], slice_.tables(table).counts(position_));
}

PushCursor::PushCursor(const StoreConfig& config, const pb::Push& push, pb::Pushed& pushed)
    : SliceCursor(push.slice()),
      config_(config),
      push_(push),
      pushed_(pushed),
      rest_{.batch = BatchId::From(push.batch()),
            .trained = push.trained(),
            .skipped = push.skipped(),
            .dense = View(push.dense()),
            .contention = {push.lag(), push.crowding()},
            .rate_cuts = push.rate_cuts(),
            .place = config.is_stream() ? &push.place() : nullptr,
            .score_sums = View(push.score_sums())} {
  for (const pb::Values& table : push.tables())
    rest_.tables.push_back({.values = View(table.values()), .uses = View(table.uses())});
  share_ = rest_;
}

bool PushCursor::Serve(Partition& partition, int64_t max_staleness) {
  for (int t = 0; t < config_.tables(); ++t) {
    const std::span<const Key> keys = TakeKeys(t);
    share_.tables[t] = {
        keys, TakeFront(rest_.tables[t].values, keys.size() * config_.width(t)),
        TakeFront(rest_.tables[t].uses, config_.limits().admits_all() ? 0 : keys.size())};
  }
  share_.dense = TakeFront(rest_.dense, partition.dense_weights().size());
  const int64_t pulled_version = push_.versions(position_++);
  const Partition::Answer answer = config_.is_sync()
                                       ? partition.Stage(share_, pulled_version)
                                       : partition.Offer(share_, pulled_version, max_staleness);
  if (answer.outcome == pb::Pushed::ACCEPTED)
    pushed_.set_lag(std::max(pushed_.lag(), partition.version() - 1 - pulled_version));
  pushed_.add_outcomes(answer.outcome);
  pushed_.add_next(answer.next);
  if (answer.outcome != pb::Pushed::ACCEPTED) return false;
  if (config_.is_sync()) return partition.StepIsStaged();
  return !config_.is_stream() && partition.version() % config_.shape().batches() == 0;
}

PullCursor::PullCursor(const StoreConfig& config, const pb::Pull& pull, pb::Pulled& pulled)
    : SliceCursor(pull.slice()), config_(config), pull_(pull), pulled_(pulled) {
  for (int t = 0; t < config.tables(); ++t)
    pulled.add_tables()->mutable_values()->Reserve(slice_.tables(t).keys_size() *
                                                   static_cast<int>(config.width(t)));
  if (!pull.without_dense())
    pulled.mutable_dense()->Reserve(
        static_cast<int>(config.dense().SizeIn(View(slice_.partitions()))));
}

void PullCursor::Serve(const Partition& partition) {
  const auto missing =
      pull_.for_prediction() ? Partition::Missing::kZeros : Partition::Missing::kFirstValue;
  pulled_.add_versions(partition.version());
  for (int t = 0; t < config_.tables(); ++t) {
    const std::span<const Key> keys = TakeKeys(t);
    partition.Read(
        t, keys, missing,
        Extend(*pulled_.mutable_tables(t)->mutable_values(), keys.size() * config_.width(t)));
  }
  if (!pull_.without_dense()) Append(partition.dense_weights(), *pulled_.mutable_dense());
  ++position_;
}

}  // namespace shoal

#include "ps/request_check.h"

#include <bit>
#include <cmath>
#include <numeric>
#include <utility>
#include <vector>

#include "lib/base/repeated.h"
#include "lib/base/status.h"
#include "lib/net/rpc.h"
#include "ps/slice_cursor.h"

namespace shoal {
namespace {

template <typename A, typename B>
absl::Status CheckCount(const char* what, A found, B wanted) {
  if (std::cmp_equal(found, wanted)) return absl::OkStatus();
  return Invalid("it has %d %s, and needs %d", found, what, wanted);
}

absl::Status CheckSlice(const pb::Slice& slice, const StoreConfig& config) {
  SHOAL_RETURN_IF_ERROR(CheckCount("ownerships", slice.ownerships_size(), slice.partitions_size()));
  SHOAL_RETURN_IF_ERROR(CheckCount("tables of keys", slice.tables_size(), config.tables()));
  int64_t previous = -1;
  for (const int64_t partition : slice.partitions()) {
    if (partition <= std::exchange(previous, partition) || partition >= config.partitions()) {
      return Invalid("partition %d is out of order, or not below %d", partition,
                     config.partitions());
    }
  }
  for (const pb::Slice::Table& table : slice.tables()) {
    SHOAL_RETURN_IF_ERROR(CheckCount("key counts", table.counts_size(), slice.partitions_size()));
    SHOAL_RETURN_IF_ERROR(
        CheckCount("keys", table.keys_size(),
                   std::accumulate(table.counts().begin(), table.counts().end(), int64_t{0})));
  }
  return absl::OkStatus();
}

absl::Status CheckKeys(std::span<const Key> keys, int partition, int partitions) {
  thread_local std::vector<const Key*> buffer;
  buffer.assign(std::bit_ceil(4 * keys.size()), nullptr);
  const std::span seen(buffer);  // Finding a thread's own variable is a call, each time.
  for (const Key& key : keys) {
    if (PartitionOf(key, partitions) != partition) {
      return Invalid("key %d belongs to partition %d, not %d", key, PartitionOf(key, partitions),
                     partition);
    }
    size_t slot = Mix(key) & (seen.size() - 1);
    for (; seen[slot] != nullptr; slot = (slot + 1) & (seen.size() - 1)) {
      if (*seen[slot] == key) return Invalid("key %d appears twice", key);
    }
    seen[slot] = &key;
  }
  return absl::OkStatus();
}

bool IsPossible(const pb::Push& push, const StoreConfig& config) {
  const BatchId batch = BatchId::From(push.batch());
  if (!config.is_stream()) return config.shape().Contains(batch);
  const pb::BatchPlace& place = push.place();
  return push.has_place() && batch.split >= 0 && batch.index >= 0 &&
         (!config.is_sync() || (0 <= place.lane() && place.lane() < place.lanes()));
}

absl::Status CheckPush(const pb::Push& push, const pb::Slice& slice, const StoreConfig& config) {
  SHOAL_RETURN_IF_ERROR(CheckSlice(slice, config));
  if (!IsPossible(push, config) || push.trained() < 0 || push.skipped() < 0) {
    return Invalid("there is no batch {%s} with %d records trained and %d skipped",
                   push.batch().ShortDebugString(), push.trained(), push.skipped());
  }
  if (push.lag() < 0 || !std::isfinite(push.crowding()))
    return Invalid("a lag of %d with a crowding of %g is impossible", push.lag(), push.crowding());
  if (push.rate_cuts() < 0) return Invalid("the rate cannot be cut %d times", push.rate_cuts());
  SHOAL_RETURN_IF_ERROR(CheckCount("versions", push.versions_size(), slice.partitions_size()));
  SHOAL_RETURN_IF_ERROR(CheckCount("counts of uses", push.uses_size(),
                                   config.limits().admits_all() ? 0 : CountKeys(slice)));
  for (int t = 0; t < config.tables(); ++t) {
    std::span<const Key> keys = View(slice.tables(t).keys());
    for (int i = 0; i < slice.partitions_size(); ++i) {
      SHOAL_RETURN_IF_ERROR(CheckKeys(TakeFront(keys, slice.tables(t).counts(i)),
                                      static_cast<int>(slice.partitions(i)), config.partitions()));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status CheckRequest(const pb::PsRequest& request, const PullMemory& memory,
                          const StoreConfig& config) {
  for (const pb::Pull& pull : request.pulls()) {
    SHOAL_RETURN_IF_ERROR(Within("bad pull", CheckSlice(pull.slice(), config)));
    if (pull.has_version() && !request.pushes().empty())
      return Invalid("bad pull: it may have to wait for its version, and so cannot go with a push");
  }
  if (const size_t floats = ValuesPulledBy(request, config);
      floats * sizeof(float) > kLargestRpcMessage / 2) {
    return Invalid(
        "a pull of %d MiB is too large for one ps; lower spec.training.batchSize or add ps",
        floats * sizeof(float) >> 20);
  }
  for (int i = 0; i < request.pushes_size(); ++i) {
    SHOAL_RETURN_IF_ERROR(
        Within("bad push", CheckPush(request.pushes(i), memory.SliceOf(request, i), config)));
  }
  for (const pb::VariableRequest::Share& share : request.variables().shares()) {
    if (std::cmp_greater_equal(share.partition(), config.partitions()))
      return Invalid("partition %d is not below %d", share.partition(), config.partitions());
  }
  return absl::OkStatus();
}

}  // namespace shoal

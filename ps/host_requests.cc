// Host's service to workers: pulls and pushes, and the reads and writes of programs.
#include <algorithm>

#include "lib/base/repeated.h"
#include "lib/base/status.h"
#include "lib/member/narrow_wire.h"
#include "ps/host.h"
#include "ps/request_check.h"
#include "ps/slice_cursor.h"

namespace shoal {
namespace {

bool HasNarrowWire(const StoreConfig& config) {
  return config.training().precision().wire() == pb::PrecisionSpec::bfloat16;
}

// Checks the whole call. The result is valid until this thread's next one.
absl::StatusOr<std::span<const float>> CheckedGradients(const Host::Call& call,
                                                        const StoreConfig& config) {
  SHOAL_RETURN_IF_ERROR(CheckRequest(call.request, call.memory.pulls, config));
  size_t count = 0;
  for (int i = 0; i < call.request.pushes_size(); ++i)
    count += ValuesIn(call.memory.pulls.SliceOf(call.request, i), /*with_dense=*/true, config);
  std::span<const float> gradients = call.gradients;
  if (const size_t size = HasNarrowWire(config) ? NarrowSizeOf(count) : count;
      gradients.size() != size)
    return Invalid("bad push: it has %d values, and needs %d", gradients.size(), size);
  thread_local std::vector<float> widened;
  if (HasNarrowWire(config)) gradients = WidenFromWire(config.kernels(), gradients, count, widened);
  if (config.kernels().all_finite(gradients.data(), count)) return gradients;
  return Invalid("bad push: a value is not finite");
}

template <typename Cursor>
int NextOf(const std::vector<Cursor>& cursors) {
  int next = SliceCursor::kDone;
  for (const Cursor& cursor : cursors) next = std::min(next, cursor.partition());
  return next;
}

// A refusal is an answer too, so these return true.
bool Refuse(pb::PsReply::Refusal refusal, pb::PsReply& reply) {
  reply.Clear();
  reply.set_refusal(refusal);
  return true;
}

bool RefuseAsMalformed(const absl::Status& flaw, pb::PsReply& reply) {
  Refuse(pb::PsReply::MALFORMED, reply);
  reply.set_message(MessageOf(flaw));
  return true;
}

}  // namespace

bool Host::Serve(const Call& call, pb::PsReply& reply, Attachment& weights) {
  const pb::PsRequest& request = call.request;
  reply.Clear();
  weights = {};
  if (request.job_id() != job_id_ || !serving_) return Refuse(pb::PsReply::NOT_OWNER, reply);
  // So a follower lacks at most one call of each worker's thread, and is seldom waited for.
  if (MayWaitForFollowers(request) && !AreCopied(call.memory.uncopied)) return false;
  if (!call.memory.pulls.Completes(request)) return Refuse(pb::PsReply::UNKNOWN_PULLS, reply);
  const absl::StatusOr<std::span<const float>> gradients = CheckedGradients(call, *config_);
  if (!gradients.ok()) return RefuseAsMalformed(gradients.status(), reply);

  // An evaluation is of the model as it would be saved.
  const bool narrows =
      HasNarrowWire(*config_) && std::ranges::none_of(request.pulls(), &pb::Pull::for_prediction);
  const size_t count = ValuesPulledBy(request, *config_);
  Attachment pulled = narrows ? Attachment::OnHeap(count) : call.new_attachment(count);
  if (!ServeBatches(call, *gradients, pulled.mutable_values(), reply)) return false;
  if (reply.refusal() == pb::PsReply::NONE && !ServeVariables(call, reply)) return false;
  if (reply.refusal() != pb::PsReply::NONE) return true;
  call.memory.pulls.Remember(request);
  weights = narrows ? call.new_attachment(NarrowSizeOf(count)) : pulled;
  if (narrows) NarrowForWire(config_->kernels(), pulled.values(), weights.mutable_values());
  return true;
}

bool Host::AreCopied(std::vector<CallerMemory::Changed>& changed) const {
  for (; !changed.empty(); changed.pop_back()) {
    const auto& [partition, ownership, changes] = changed.back();
    const Slot& slot = slots_[partition];
    const MutexLock lock(slot.mutex);
    if (slot.held.Serves(ownership) && !slot.held.AreCopied(changes)) return false;
  }
  return true;
}

// The master commits a write on its client's word, and nothing could replay one. So the client
// hears of it only once it is staged on the followers too.
bool Host::ServeVariables(const Call& call, pb::PsReply& reply) {
  bool are_copied = true;
  for (const pb::VariableRequest::Share& share : call.request.variables().shares()) {
    const auto id = static_cast<int>(share.partition());
    const MutexLock lock(slots_[id].mutex);
    HeldPartition& held = slots_[id].held;
    if (!held.Serves(share.ownership()) ||
        held.partition()->variables().sequence() < share.followed())
      return Refuse(pb::PsReply::NOT_OWNER, reply);
    const absl::Status served =
        held.partition()->variables().Serve(share, *reply.mutable_variables()->add_shares());
    if (!served.ok()) return RefuseAsMalformed(served, reply);
    const int64_t staged_at = share.has_write() ? held.Stage(share.write()) : 0;
    if (staged_at == 0 || held.AreCopied(staged_at)) continue;
    call.memory.uncopied.push_back({id, share.ownership(), staged_at});
    are_copied = false;
  }
  return are_copied;
}

// Partition by partition, so that each batch finds much of what it needs left in the cache by the
// one before.
bool Host::ServeBatches(const Call& call, std::span<const float> gradients,
                        std::span<float> weights, pb::PsReply& reply) {
  const pb::PsRequest& request = call.request;
  std::vector<PushCursor> pushes;
  std::vector<PullCursor> pulls;
  pushes.reserve(request.pushes_size());
  pulls.reserve(request.pulls_size());
  for (int i = 0; i < request.pushes_size(); ++i) {
    const pb::Slice& slice = call.memory.pulls.SliceOf(request, i);
    pushes.emplace_back(*config_, request.pushes(i), slice, call.memory.pulls.RowsOf(request, i),
                        TakeFront(gradients, ValuesIn(slice, /*with_dense=*/true, *config_)),
                        *reply.add_pushes());
  }
  const std::span<PullMemory::Pull> remembered = call.memory.pulls.Prepare(request);
  for (int i = 0; i < request.pulls_size(); ++i) {
    const pb::Pull& pull = request.pulls(i);
    pulls.emplace_back(*config_, pull, remembered[i].rows,
                       TakeFront(weights, ValuesIn(pull.slice(), !pull.without_dense(), *config_)),
                       *reply.add_pulls());
  }

  for (int id = 0; (id = std::min(NextOf(pushes), NextOf(pulls))) != SliceCursor::kDone;) {
    const MutexLock lock(slots_[id].mutex);
    HeldPartition& held = slots_[id].held;
    const auto is_refused = [&](const SliceCursor& cursor) {
      slots_[id].mutex.AssertHeld();
      return cursor.partition() == id && !held.Serves(cursor.ownership());
    };
    if (std::ranges::any_of(pushes, is_refused) || std::ranges::any_of(pulls, is_refused))
      return Refuse(pb::PsReply::NOT_OWNER, reply);
    for (PushCursor& push : pushes) {
      if (push.partition() == id) push.Serve(held, max_staleness_);
    }
    if (!pushes.empty() && held.has_feeds())
      call.memory.uncopied.push_back({id, held.number(), held.changes()});
    CollectNews(held);
    const Partition& partition = *held.partition();
    for (PullCursor& cursor : pulls) {
      if (cursor.partition() != id) continue;
      if (cursor.pull().has_version() && cursor.pull().version() != partition.version()) {
        Refuse(pb::PsReply::VERSION_PASSED, reply);
        reply.set_version(partition.version());
        return cursor.pull().version() < partition.version();
      }
      cursor.Serve(partition);
    }
  }
  return true;
}

}  // namespace shoal

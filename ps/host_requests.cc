// Host's service to workers: pulls and pushes, and the reads and writes of programs.
#include <algorithm>

#include "lib/base/status.h"
#include "lib/member/wire.h"
#include "ps/host.h"
#include "ps/request_check.h"
#include "ps/slice_cursor.h"

namespace shoal {
namespace {

// Valid until this thread's next call.
const pb::PsRequest& Widened(const pb::PsRequest& request, const Kernels& kernels) {
  thread_local pb::PsRequest widened;
  widened = request;
  for (pb::Push& push : *widened.mutable_pushes()) WidenValues(kernels, push);
  return widened;
}

template <typename Cursor>
int NextOf(const std::vector<Cursor>& cursors) {
  int next = SliceCursor::kDone;
  for (const Cursor& cursor : cursors) next = std::min(next, cursor.partition());
  return next;
}

void Refuse(pb::PsReply::Refusal refusal, pb::PsReply& reply) {
  reply.Clear();
  reply.set_refusal(refusal);
}

}  // namespace

bool Host::Serve(const pb::PsRequest& received, pb::PsReply& reply) {
  const bool narrows = config_->training().precision().wire() == pb::PrecisionSpec::bfloat16;
  const pb::PsRequest& request =
      narrows && !received.pushes().empty() ? Widened(received, config_->kernels()) : received;
  reply.Clear();
  if (request.job_id() != job_id_ || !serving_) {
    Refuse(pb::PsReply::NOT_OWNER, reply);
  } else if (const absl::Status checked = CheckRequest(request, *config_); !checked.ok()) {
    Refuse(pb::PsReply::MALFORMED, reply);
    reply.set_message(MessageOf(checked));
  }
  if (reply.refusal() == pb::PsReply::NONE && !ServeBatches(request, reply)) return false;
  // An evaluation is of the model as it would be saved.
  for (int i = 0; narrows && i < reply.pulls_size(); ++i) {
    if (!request.pulls(i).for_prediction())
      NarrowValues(config_->kernels(), *reply.mutable_pulls(i));
  }
  for (const pb::VariableRequest::Share& share : request.variables().shares()) {
    if (reply.refusal() == pb::PsReply::NONE) ServeVariables(share, reply);
  }
  return true;
}

void Host::ServeVariables(const pb::VariableRequest::Share& share, pb::PsReply& reply) {
  HeldPartition& held = held_[share.partition()];
  const MutexLock lock(held.mutex);
  if (!Serves(held, share.ownership())) return Refuse(pb::PsReply::NOT_OWNER, reply);
  const absl::Status served =
      held.partition->variables().Serve(share, *reply.mutable_variables()->add_shares());
  if (served.ok()) return;
  Refuse(pb::PsReply::MALFORMED, reply);
  reply.set_message(MessageOf(served));
}

// Partition by partition, so that each batch finds much of what it needs left in the cache by the
// one before.
bool Host::ServeBatches(const pb::PsRequest& request, pb::PsReply& reply) {
  std::vector<PushCursor> pushes;
  std::vector<PullCursor> pulls;
  pushes.reserve(request.pushes_size());
  pulls.reserve(request.pulls_size());
  for (const pb::Push& push : request.pushes())
    pushes.emplace_back(*config_, push, *reply.add_pushes());
  for (const pb::Pull& pull : request.pulls())
    pulls.emplace_back(*config_, pull, *reply.add_pulls());

  bool completes_something = false;
  for (int id = 0; (id = std::min(NextOf(pushes), NextOf(pulls))) != SliceCursor::kDone;) {
    HeldPartition& held = held_[id];
    const MutexLock lock(held.mutex);
    const auto is_refused = [&](const SliceCursor& cursor) {
      held.mutex.AssertHeld();
      return cursor.partition() == id && !Serves(held, cursor.ownership());
    };
    if (std::ranges::any_of(pushes, is_refused) || std::ranges::any_of(pulls, is_refused)) {
      Refuse(pb::PsReply::NOT_OWNER, reply);
      break;
    }
    Partition& partition = *held.partition;
    for (PushCursor& push : pushes) {
      if (push.partition() == id && push.Serve(partition, max_staleness_))
        completes_something = true;
    }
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
  if (completes_something) news_ = true;
  return true;
}

}  // namespace shoal

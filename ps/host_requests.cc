// Host's service to workers: pulls and pushes, and the reads and writes of programs.
#include <algorithm>

#include "lib/core/repeated.h"
#include "lib/core/status.h"
#include "ps/host.h"
#include "ps/request_check.h"

namespace shoal {
namespace {

// Cuts the first `count` values off `rest`.
template <typename T>
std::span<const T> TakeFront(std::span<const T>& rest, size_t count) {
  return std::exchange(rest, rest.subspan(count)).first(count);
}

void Refuse(pb::PsReply::Refusal refusal, pb::PsReply& reply) {
  reply.Clear();
  reply.set_refusal(refusal);
}

}  // namespace

bool Host::Serve(const pb::PsRequest& request, pb::PsReply& reply) {
  reply.Clear();
  if (request.job_id() != job_id_ || !serving_) {
    Refuse(pb::PsReply::NOT_OWNER, reply);
  } else if (const absl::Status checked = CheckRequest(request, *config_); !checked.ok()) {
    Refuse(pb::PsReply::MALFORMED, reply);
    reply.set_message(MessageOf(checked));
  }
  for (const pb::Pull& pull : request.pulls()) {
    if (reply.refusal() == pb::PsReply::NONE && !ServePull(pull, reply)) return false;
  }
  for (const pb::Push& push : request.pushes()) {
    if (reply.refusal() == pb::PsReply::NONE) ServePush(push, reply);
  }
  for (const pb::VariableRequest::Share& share : request.variables().shares()) {
    if (reply.refusal() == pb::PsReply::NONE) ServeVariables(share, reply);
  }
  return true;
}

void Host::ServeVariables(const pb::VariableRequest::Share& share, pb::PsReply& reply) {
  Slot& slot = slots_[share.partition()];
  const std::scoped_lock lock(slot.mutex);
  if (!Serves(slot.held, share.ownership())) return Refuse(pb::PsReply::NOT_OWNER, reply);
  const absl::Status served =
      slot.held.partition->variables().Serve(share, *reply.mutable_variables()->add_shares());
  if (served.ok()) return;
  Refuse(pb::PsReply::MALFORMED, reply);
  reply.set_message(MessageOf(served));
}

bool Host::ServePull(const pb::Pull& pull, pb::PsReply& reply) {
  const pb::Slice& slice = pull.slice();
  const auto missing =
      pull.for_prediction() ? Partition::Missing::kZeros : Partition::Missing::kFirstValue;
  pb::Pulled& pulled = *reply.add_pulls();
  std::vector<std::span<const Key>> keys;
  for (const pb::Slice::Table& table : slice.tables()) {
    keys.push_back(View(table.keys()));
    pulled.add_tables();
  }
  for (int i = 0; i < slice.partitions_size(); ++i) {
    const Slot& slot = slots_[slice.partitions(i)];
    const std::scoped_lock lock(slot.mutex);
    if (!Serves(slot.held, slice.ownerships(i))) {
      Refuse(pb::PsReply::NOT_OWNER, reply);
      return true;
    }
    const Partition& partition = *slot.held.partition;
    if (pull.has_version() && pull.version() != partition.version()) {
      Refuse(pb::PsReply::VERSION_PASSED, reply);
      reply.set_version(partition.version());
      return pull.version() < partition.version();
    }
    pulled.add_versions(partition.version());
    for (int t = 0; t < slice.tables_size(); ++t) {
      const size_t count = slice.tables(t).counts(i);
      partition.Read(
          t, TakeFront(keys[t], count), missing,
          Extend(*pulled.mutable_tables(t)->mutable_values(), count * config_->width(t)));
    }
    Append(partition.dense_weights(), *pulled.mutable_dense());
  }
  return true;
}

void Host::ServePush(const pb::Push& push, pb::PsReply& reply) {
  const pb::Slice& slice = push.slice();
  const bool sync = config_->shape().sync();
  pb::Pushed& pushed = *reply.add_pushes();
  Gradient rest{.batch = BatchId::From(push.batch()),
                .trained = push.trained(),
                .skipped = push.skipped(),
                .dense = View(push.dense())};
  for (int t = 0; t < slice.tables_size(); ++t) {
    rest.tables.push_back(
        {View(slice.tables(t).keys()), View(push.tables(t).values()), View(push.tables(t).uses())});
  }
  Gradient share = rest;
  bool completes_something = false;
  for (int i = 0; i < slice.partitions_size(); ++i) {
    const auto id = static_cast<int>(slice.partitions(i));
    for (int t = 0; t < slice.tables_size(); ++t) {
      const size_t count = slice.tables(t).counts(i);
      share.tables[t] = {
          TakeFront(rest.tables[t].keys, count),
          TakeFront(rest.tables[t].values, count * config_->width(t)),
          TakeFront(rest.tables[t].uses, config_->limits().admits_all() ? 0 : count)};
    }
    share.dense = TakeFront(rest.dense, config_->dense().SizeIn(id));

    const std::scoped_lock lock(slots_[id].mutex);
    Holding& held = slots_[id].held;
    if (!Serves(held, slice.ownerships(i))) return Refuse(pb::PsReply::NOT_OWNER, reply);
    Partition& partition = *held.partition;
    const Partition::Answer answer = sync
                                         ? partition.Stage(share, push.versions(i))
                                         : partition.Offer(share, push.versions(i), max_staleness_);
    pushed.add_outcomes(answer.outcome);
    pushed.add_next(answer.next);
    completes_something =
        completes_something ||
        (answer.outcome == pb::Pushed::ACCEPTED &&
         (partition.StepIsStaged() || partition.ledger().epoch() > share.batch.epoch));
  }
  if (completes_something) news_ = true;
}

}  // namespace shoal

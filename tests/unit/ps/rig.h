#pragma once

#include "ps/host.h"
#include "ps/transfers.h"
#include "tests/support/jobs.h"
#include "tests/support/matchers.h"
#include "tests/support/memory_files.h"
#include "worker/exchange.h"

namespace shoal {

struct RigRequest {
  void Add(const RigRequest& other) {
    message.MergeFrom(other.message);
    gradients.insert(gradients.end(), other.gradients.begin(), other.gradients.end());
  }

  pb::PsRequest message;
  std::vector<float> gradients;
};

// A ps that holds both partitions of a linear model, and a worker's view of it.
class HostRig {
 public:
  explicit HostRig(const std::string& mode = "async", const std::string& wire = "float32")
      : commit_record(IndexedCommitRecord(
            {"ps.partitions=2", "training.mode=" + mode, "training.precision.wire=" + wire})) {
    keys_[0].Build(std::vector<Key>{KeysIn(0, 2, 2)[0], KeysIn(0, 2, 2)[1], KeysIn(1, 2, 1)[0]}, 2);
    routes.add_addresses("ps");
    for (int id = 0; id < 2; ++id) {
      routes.add_owners(0);
      routes.add_ownerships(1);
      pb::PsOrders::Partition& order = *orders.add_partitions();
      order.set_id(id);
      order.set_ownership(1);
      order.mutable_restore();
      order.set_saves(true);
    }
    orders.set_max_staleness(100);
    orders.mutable_save()->set_final_version(8);
    Obey();
  }

  void Obey() {
    const Host::Work work = host.Obey(orders);
    for (const Transfer& transfer : work.transfers) Restore(host, output_, transfer);
    for (const SnapshotFile& file : work.files) Save(host, output_, file);
  }

  std::vector<std::string> Files() { return ValueOf(files_.List("out/checkpoints")); }

  RigRequest Pull(std::optional<int64_t> version = {}) {
    exchange_.Begin(routes);
    exchange_.AddPull(keys_, version, false);
    return Finish();
  }
  RigRequest Push(int64_t task) {
    const BatchGradient gradient{
        .batch = {task, 0}, .trained = 3, .values = {.tables = {{1, 2, 3}}, .dense = {4, 5}}};
    exchange_.Begin(routes);
    exchange_.AddPush(keys_, gradient);
    return Finish();
  }

  // As a worker does before it pushes.
  std::vector<float> PullAndTake() {
    const RigRequest request = Pull();
    PsCall& call = calls_.front();
    EXPECT_TRUE(TryToServe(request, call.reply, call.weights));
    Parameters weights;
    EXPECT_THAT(exchange_.TakePull(0, keys_, weights), IsOk());
    return weights.tables.at(0);
  }

  bool TryToServe(const RigRequest& request, pb::PsReply& reply, Attachment& weights) {
    return host.Serve({request.message, request.gradients, memory, Attachment::OnHeap}, reply,
                      weights);
  }
  pb::PsReply Serve(const RigRequest& request) {
    pb::PsReply reply;
    Attachment weights;
    EXPECT_TRUE(TryToServe(request, reply, weights));
    return reply;
  }
  std::vector<float> WeightsFrom(const RigRequest& request) {
    pb::PsReply reply;
    Attachment weights;
    EXPECT_TRUE(TryToServe(request, reply, weights));
    return {weights.values().begin(), weights.values().end()};
  }

  pb::PsReport Report() const {
    pb::PsReport report;
    host.Describe(report);
    return report;
  }

  pb::PsReport::Saved SaveOnto(const std::string& parent) {
    orders.mutable_save()->set_attempt(orders.save().attempt() + 1);
    for (const int id : {0, 1}) (*orders.mutable_save()->mutable_parents())[id] = parent;
    Obey();
    return Report().save().saved(0);
  }

  const pb::CommitRecord commit_record;
  Host host{1, ConfigOf(commit_record)};
  pb::PsOrders orders;
  pb::Routes routes;
  CallerMemory memory;

 private:
  RigRequest Finish() {
    calls_ = exchange_.Finish();
    RigRequest request{calls_.front().request};
    for (const std::span<const float> piece : calls_.front().gradients)
      request.gradients.insert(request.gradients.end(), piece.begin(), piece.end());
    return request;
  }

  MemoryFiles files_;
  const Output output_{files_, "out"};
  Exchange exchange_{1, commit_record.job().spec(), commit_record.blueprint().layout(),
                     baseline::kKernels};
  std::vector<KeySet> keys_{1};
  std::span<PsCall> calls_;
};

}  // namespace shoal

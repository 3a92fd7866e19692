#pragma once

#include <memory>
#include <thread>
#include <vector>

#include "lib/base/mutex.h"
#include "lib/member/master_link.h"
#include "lib/net/shared_memory.h"
#include "worker/ps_caller.h"
#include "worker/work_loop.h"

namespace shoal {

// Connects a worker's WorkLoops to threads, gRPC, the master and the clock.
class Trainer final : private MasterLink::Member {
 public:
  Trainer(const Identity& identity, FileSystem& files, ModelFactory make_model,
          WorkLoop::Observer observer);
  ~Trainer() override;

  // Works until the master dismisses this worker.
  absl::Status Run();

  MemberId id() const { return link_.id(); }

  // Finishes the batches in hand and gives the tasks back. From any thread.
  void Leave();

 private:
  struct Thread {
    Thread(WorkLoop::Options options, const std::string& token)
        : loop(std::move(options)),
          caller(PreferSharedMemory(kExchangeMethod, token,
                                    RpcClient::Create(kExchangeMethod, token))) {}

    WorkLoop loop;
    PsCaller caller;
    std::jthread thread;
  };

  absl::Status Configure(uint64_t job_id, const pb::Setup& setup) override;
  void Obey(const pb::Orders& orders) override;
  void Describe(pb::Report& report) override;

  void Work(Thread& thread);
  // Sits out the loop's waits, and returns the first other action.
  WorkLoop::Action::Kind AwaitAction(WorkLoop& loop);
  void Call(Thread& thread);
  void WakeThreads() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Identity identity_;
  TaskFetcher fetcher_;
  const ModelFactory make_model_;
  const WorkLoop::Observer observer_;
  MasterLink link_;

  Mutex mutex_;
  ConditionVariable changed_;
  WorkerState state_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::unique_ptr<Thread>> threads_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace shoal

#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "lib/member/master_link.h"
#include "worker/ps_caller.h"
#include "worker/batch_runner.h"
#include "worker/task_book.h"

namespace shoal {

// A worker's loop, over any model: threads that take rounds from the book, and a link to the
// master.
class Trainer final : private MasterLink::Member {
 public:
  // Told of each batch that has been trained, on that batch's thread. An error fails the job.
  using Observer = std::function<absl::Status(const pb::Assignment&, const TurnOutcome&)>;

  Trainer(const Identity& identity, FileSystem& files, ModelFactory make_model, Observer observer);
  ~Trainer() override;

  // Works until the master dismisses this worker.
  absl::Status Run();

  MemberId id() const { return link_.id(); }

  // Finishes the batches in hand and gives the tasks back. From any thread.
  void Leave();

 private:
  using Outcomes = std::vector<TurnOutcome>;

  // What one thread works with.
  struct Bench {
    explicit Bench(const std::string& token) : caller(token) {}

    PsCaller caller;
    std::optional<BatchRunner> runner;
    int lag = 0;            // As the orders had it when the present round began.
    absl::Duration waited;  // For the ps, in the present round.
    std::jthread thread;
  };

  absl::Status Configure(uint64_t job_id, const pb::Setup& setup) override;
  void Obey(const pb::Orders& orders) override;
  void Describe(pb::Report& report) override;

  void Work(Bench& bench);
  absl::StatusOr<Outcomes> Do(Bench& bench, const Round& round, const pb::Setup& setup);
  absl::StatusOr<TurnOutcome> Declare(const Turn& turn, const pb::Setup& setup) const;
  absl::StatusOr<TurnOutcome> Index(const Turn& turn, const pb::Setup& setup);
  absl::StatusOr<Outcomes> RunBatches(Bench& bench, const Round& round, const pb::Setup& setup);

  // These need `mutex_`.
  bool HasTime(bool has_gradient) const;
  bool IsWorthwhile(const Round& round, bool has_gradient) const;
  void Announce();

  const std::string token_;
  const int default_threads_;
  FileSystem& files_;
  const ModelFactory make_model_;
  const Observer observer_;
  MasterLink link_;

  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t job_id_ = 0;
  const Kernels* kernels_ = nullptr;
  std::shared_ptr<const pb::Setup> setup_;
  TaskBook book_;
  int busy_ = 0;
  std::optional<absl::Time> leave_by_;
  std::optional<pb::Failure> failure_;
  std::vector<std::unique_ptr<Bench>> benches_;
};

}  // namespace shoal

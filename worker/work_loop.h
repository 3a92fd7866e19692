#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/stream/ingester.h"
#include "worker/assignment_queue.h"
#include "worker/batch_runner.h"

// Every decision of a worker. These classes have no thread, lock, socket or clock, so the Trainer
// and the simulator drive the same code.
namespace shoal {

// What a worker's threads share. Not thread-safe. After a change from outside, wake every loop that
// waits, and have every call ask WorkLoop::StillAwaits() again.
class WorkerState {
 public:
  // The first setup fixes the number of threads. INVALID_ARGUMENT if the job has no tasks.
  absl::Status Configure(const pb::Setup& setup, int default_threads);
  int threads() const { return threads_; }

  void Obey(const pb::WorkerOrders& orders) { queue_.Update(orders); }
  void Describe(pb::Report& report, absl::Time now) const;

  // No more work is taken, and gradients that are already computed get a short time to be pushed.
  // Returns when that time ends. Calling it again changes nothing.
  absl::Time Leave(absl::Time now);

  // Whether any thread has work in hand.
  bool is_busy() const { return busy_ > 0; }

 private:
  friend class WorkLoop;

  bool is_leaving() const { return leave_by_ != absl::InfiniteFuture(); }

  void NoteObstacle(const absl::Status& error) { obstacle_ = Printable(MessageOf(error)); }

  std::shared_ptr<const pb::Setup> setup_;
  int threads_ = 0;
  AssignmentQueue queue_;
  int busy_ = 0;
  absl::Time leave_by_ = absl::InfiniteFuture();
  std::optional<pb::Failure> failure_;  // One that would come back with any other assignment.
  std::string obstacle_;                // The newest, until some work is finished.
};

// The loop of one of a worker's threads: call Next(), carry out the action, and repeat. Methods
// that take the WorkerState are quick and need its lock. The others may be slow, and need none.
class WorkLoop {
 public:
  // Told of each batch that has been trained, on that batch's thread. An error fails the job.
  using Observer = std::function<absl::Status(const pb::Assignment&, const WorkOutcome&)>;

  struct Options {
    uint64_t job_id;
    TaskFetcher& fetcher;
    const Kernels& kernels;
    ModelFactory make_model;
    Observer observer;  // May be empty.
  };

  struct Action {
    enum class Kind {
      kCompute,  // Call Compute().
      kCall,     // Send Calls() to the ps, and then call OnCalled().
      kWait,     // Until the WorkerState is changed from outside, or `until`.
      kExit,
    };

    Kind kind;
    bool reports = false;  // The master should get a report at once.
    absl::Time until = absl::InfiniteFuture();
  };

  explicit WorkLoop(Options options) : options_(std::move(options)) {}

  Action Next(WorkerState& worker, absl::Time now);

  // Whether the work in hand is worth going on with.
  bool IsWorthwhile(const WorkerState& worker, absl::Time now) const;
  // Whether the reply of that ps is worth waiting for.
  bool StillAwaits(const std::string& address, const WorkerState& worker, absl::Time now) const;

  // Long work ends early once `is_worthwhile` turns false.
  void Compute(const std::function<bool()>& is_worthwhile);

  std::span<PsCall> Calls() { return runner_->Calls(*routes_); }
  // `called` is OK if every call has its reply.
  void OnCalled(const absl::Status& called, absl::Duration took);

  // While it has work in hand.
  const pb::JobSpec& spec() const { return setup_->spec(); }

 private:
  enum class Phase { kIdle, kComputing, kCalling, kRetrying, kDone };

  const pb::Assignment& assignment() const { return group_.front().assignment(); }
  bool has_gradient() const { return phase_ != Phase::kComputing && runner_->has_gradient(); }

  Action TakeWork(WorkerState& worker, absl::Time now);
  Action CallOrWait(const WorkerState& worker, absl::Time now);
  // Returns whether the master should hear of it at once.
  bool Finish(WorkerState& worker, absl::Time now);

  absl::Status TryToCompute(const std::function<bool()>& is_worthwhile);
  absl::Status Index(const std::function<bool()>& is_worthwhile, WorkOutcome& outcome) const;
  absl::Status Ingest(const std::function<bool()>& is_worthwhile, WorkOutcome& outcome);
  absl::Status Declare(WorkOutcome& outcome) const;
  absl::Status ListCandidates(WorkOutcome& outcome) const;
  absl::Status RankGroups(WorkOutcome& outcome) const;
  absl::Status MakeRunner();
  absl::Status TakeReplies();

  const Options options_;
  std::optional<BatchRunner> runner_;
  std::optional<Ingester> ingester_;
  Phase phase_ = Phase::kIdle;
  // It is reported as a failure, unless it is UNAVAILABLE, which says that storage is away.
  absl::Status error_;
  int outages_ = 0;  // In a row.
  absl::Time not_before_ = absl::InfinitePast();
  absl::Status call_error_;  // Of the last call to the ps.

  // The rest is of the work in hand.
  WorkGroup group_;
  std::shared_ptr<const pb::Setup> setup_;
  int lag_ = 0;
  std::shared_ptr<const pb::Routes> routes_;  // Of the last calls.
  absl::Time began_;
  absl::Duration waited_;  // For the ps.
  std::vector<WorkOutcome> outcomes_;
};

}  // namespace shoal

#include "shoal/worker.h"

#include "lib/base/mutex.h"
#include "lib/io/file_system.h"
#include "sdk/client/connection.h"
#include "worker/trainer.h"

namespace shoal {
namespace {

// Runs hooks after each of the trainer's batches, as after the steps of a Loop.
class HookRunner {
 public:
  HookRunner(const Identity& identity, Hooks hooks)
      : identity_(identity), hooks_(std::move(hooks)) {}

  void Attach(std::shared_ptr<Lifetime> lifetime) { lifetime_ = std::move(lifetime); }

  absl::Status OnBatch(const pb::Assignment& assignment, const WorkOutcome& outcome) {
    const auto records = static_cast<double>(outcome.totals.records());
    const MutexLock lock(mutex_);
    const absl::Status stepped =
        Step({{"loss", Tensor::Scalar(outcome.totals.loss() / records)},
              {"records", Tensor::Scalar(records)},
              {"epoch", Tensor::Scalar(assignment.train().epoch() + 1)},
              {"version", Tensor::Scalar(static_cast<double>(outcome.version))}});
    return absl::IsCancelled(stepped) ? absl::OkStatus() : stepped;
  }

  absl::Status End() {
    const MutexLock lock(mutex_);
    const absl::Status ended = loop_ ? loop_->End() : absl::OkStatus();
    return absl::IsCancelled(ended) ? absl::OkStatus() : ended;
  }

 private:
  absl::Status Step(const Values& values) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (!loop_) {
      SHOAL_ASSIGN_OR_RETURN(auto connection,
                             Connection::Open(identity_, lifetime_, absl::InfiniteFuture()));
      loop_.emplace(
          client_.emplace(std::move(connection)),
          [](const Names& /*wanted*/, const Values& fed) { return fed; }, hooks_);
    }
    return loop_->Step({}, values).status();
  }

  const Identity& identity_;
  const Hooks hooks_;
  std::shared_ptr<Lifetime> lifetime_;
  Mutex mutex_;
  std::optional<Client> client_ ABSL_GUARDED_BY(mutex_);
  std::optional<Loop> loop_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::Status WorkOnTasks(const Identity& identity, ModelFactory make_model, Hooks hooks,
                         std::stop_token leave) {
  const bool has_hooks = !hooks.empty();
  HookRunner runner(identity, std::move(hooks));
  {
    Trainer trainer(
        identity, AnyFileSystem(), std::move(make_model),
        has_hooks ? std::bind_front(&HookRunner::OnBatch, &runner) : WorkLoop::Observer());
    const auto lifetime = std::make_shared<Lifetime>(trainer.id());
    runner.Attach(lifetime);
    const std::stop_callback on_leave(std::move(leave), [&] { trainer.Leave(); });
    const absl::Status worked = trainer.Run();
    lifetime->End(absl::OkStatus());  // The trainer's threads cannot be joined while a hook waits.
    SHOAL_RETURN_IF_ERROR(worked);
  }
  return runner.End();
}

}  // namespace shoal

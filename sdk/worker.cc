#include "shoal/worker.h"

#include <mutex>

#include "sdk/client/connection.h"
#include "lib/io/file_system.h"
#include "worker/trainer.h"

namespace shoal {
namespace {

// Plays the trainer's batches to hooks, as the steps of a Loop.
class HookPlayer {
 public:
  HookPlayer(const Identity& identity, Hooks hooks)
      : identity_(identity), hooks_(std::move(hooks)) {}

  void Attach(std::shared_ptr<Lifeline> lifeline) { lifeline_ = std::move(lifeline); }

  absl::Status Play(const pb::Assignment& assignment, const TurnOutcome& outcome) {
    const auto records = static_cast<double>(outcome.totals.records());
    const std::scoped_lock lock(mutex_);
    const absl::Status played =
        Step({{"loss", Tensor::Scalar(outcome.totals.loss() / records)},
              {"records", Tensor::Scalar(records)},
              {"epoch", Tensor::Scalar(assignment.train().epoch() + 1)},
              {"version", Tensor::Scalar(static_cast<double>(outcome.version))}});
    return absl::IsCancelled(played) ? absl::OkStatus() : played;
  }

  absl::Status End() {
    const absl::Status ended = loop_ ? loop_->End() : absl::OkStatus();
    return absl::IsCancelled(ended) ? absl::OkStatus() : ended;
  }

 private:
  absl::Status Step(const Values& values) {
    if (!loop_) {
      SHOAL_ASSIGN_OR_RETURN(auto connection,
                             Connection::Open(identity_, lifeline_, absl::InfiniteFuture()));
      loop_.emplace(
          client_.emplace(std::move(connection)),
          [](const Names& /*wanted*/, const Values& fed) { return fed; }, hooks_);
    }
    return loop_->Step({}, values).status();
  }

  const Identity& identity_;
  const Hooks hooks_;
  std::shared_ptr<Lifeline> lifeline_;
  std::mutex mutex_;
  std::optional<Client> client_;
  std::optional<Loop> loop_;
};

}  // namespace

absl::Status WorkOnTasks(const Identity& identity, ModelFactory make_model, Hooks hooks,
                         std::stop_token leave) {
  const bool has_hooks = !hooks.empty();
  HookPlayer player(identity, std::move(hooks));
  {
    Trainer trainer(identity, AnyFileSystem(), std::move(make_model),
                    has_hooks ? std::bind_front(&HookPlayer::Play, &player) : Trainer::Observer());
    const auto lifeline = std::make_shared<Lifeline>(trainer.id());
    player.Attach(lifeline);
    const std::stop_callback on_leave(std::move(leave), [&] { trainer.Leave(); });
    const absl::Status worked = trainer.Run();
    lifeline->End(absl::OkStatus());  // The trainer's threads cannot be joined while a hook waits.
    SHOAL_RETURN_IF_ERROR(worked);
  }
  return player.End();
}

}  // namespace shoal

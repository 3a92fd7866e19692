#include "master/master.h"

#include <unistd.h>

#include "lib/base/backoff.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"
#include "lib/base/log.h"
#include "lib/base/mutex.h"
#include "lib/base/process.h"
#include "lib/base/status.h"
#include "lib/base/text.h"
#include "lib/base/thread_pool.h"
#include "lib/model/isa.h"
#include "lib/net/rpc.h"
#include "lib/spec/job_status.h"
#include "lib/spec/spec.h"
#include "master/coordinator.h"
#include "master/dashboard/reporter.h"
#include "master/web/rest.h"

namespace shoal {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(25);

// A pass looks at every member, so in a large job many reports must share one. After a pass that
// was not quick, reports gather for several times as long as it took.
constexpr absl::Duration kQuickPass = absl::Microseconds(100);
constexpr absl::Duration kLongestPause = absl::Milliseconds(10);
constexpr int kPausePerWork = 10;

// When all of a job's processes get SIGTERM, the ps need this long to say so.
constexpr absl::Duration kLingerAfterSigterm = absl::Milliseconds(300);

constexpr absl::Duration kLongestWaitForRollback = absl::Seconds(4);
constexpr absl::Duration kLongestWaitForReconciler = absl::Seconds(2);

// This is longer than an operator takes to be replaced.
constexpr absl::Duration kTimeToTellTheEnd = absl::Seconds(30);

// Whoever watches the job asks once a second or more, and is to learn how it has ended.
constexpr absl::Duration kTimeToShowTheEnd = absl::Seconds(2);

constexpr Backoff kTakeOverBackoff = {.first = absl::Milliseconds(250),
                                      .longest = absl::Seconds(3)};

// Connects a Coordinator to gRPC, REST, storage and the clock. Storage may be slow, so it is never
// used under `mutex_`, which every report needs.
class MasterProcess final : private JobApi {
 public:
  explicit MasterProcess(const MasterOptions& options)
      : options_(options),
        access_(options.token, options.job.spec().security().token_for_reading(), options.rest),
        output_(AnyFileSystem(), options.job.spec().output()),
        reporter_(output_),
        status_without_job_(BlankStatus(options.job)) {
    status_without_job_.set_activity(kStarting);
  }

  absl::Status Run(const Stops& stops) {
    SHOAL_ASSIGN_OR_RETURN(const auto certificates, OwnCertificates());
    SHOAL_ASSIGN_OR_RETURN(const auto rest, HttpServer::Start(options_.rest,
                                                              [this](const HttpRequest& request) {
                                                                return Route(request, *this,
                                                                             access_);
                                                              },
                                                              {.tls = certificates}));
    const std::stop_callback on_leave(stops.leave, [this] {
      const MutexLock lock(mutex_);
      stop_at_ = std::min(stop_at_, Now() + kLingerAfterSigterm);
      changed_.notify_all();
    });
    const std::stop_callback on_halt(stops.halt, [this] {
      const MutexLock lock(mutex_);
      stopped_ = true;
      changed_.notify_all();
    });
    std::unique_ptr<RpcServer> rpc;
    if (const absl::Status started = AwaitJob(); started.ok()) {
      const auto attend = [this](std::shared_ptr<RpcPeer> peer) {
        return std::make_unique<MemberStream>(*this, std::move(peer));
      };
      const auto ask = [this](std::shared_ptr<RpcPeer> peer) {
        return std::make_unique<ClientStream>(*this, std::move(peer));
      };
      SHOAL_ASSIGN_OR_RETURN(
          rpc, RpcServer::Start({.address = options_.rpc,
                                 .token = options_.token,
                                 .methods = {{kAttendMethod, attend}, {kAskMethod, ask}}}));
    } else if (!absl::IsCancelled(started)) {
      const MutexLock lock(mutex_);
      status_without_job_ =
          Ended(status_without_job_, pb::JobStatus::Failed, ReasonFor(started), MessageOf(started));
    }
    return Tick();
  }

 private:
  class MemberStream final : public RpcHandler {
   public:
    MemberStream(MasterProcess& master, std::shared_ptr<RpcPeer> peer)
        : master_(master), peer_(std::move(peer)) {}

    ~MemberStream() override { master_.OnMemberHangUp(id_, peer_); }

    RpcMessage& inbox() override { return report_; }

    void OnMessage(const Attachment& /*attachment*/) override {
      const bool is_first = std::exchange(id_, report_.identity().instance()) == 0;
      master_.OnReport(std::move(report_), peer_, is_first);
    }

   private:
    MasterProcess& master_;
    const std::shared_ptr<RpcPeer> peer_;
    MemberId id_ = 0;
    pb::Report report_;
  };

  class ClientStream final : public RpcHandler {
   public:
    ClientStream(MasterProcess& master, std::shared_ptr<RpcPeer> peer)
        : master_(master), peer_(std::move(peer)) {}

    ~ClientStream() override { master_.OnClientHangUp(peer_); }

    RpcMessage& inbox() override { return question_; }

    void OnMessage(const Attachment& /*attachment*/) override {
      master_.OnQuestion(std::move(question_), peer_);
    }

   private:
    MasterProcess& master_;
    const std::shared_ptr<RpcPeer> peer_;
    pb::Question question_;
  };

  void OnReport(pb::Report report, const std::shared_ptr<RpcPeer>& peer, bool is_first) {
    const MutexLock lock(mutex_);
    // A stream that was given up may deliver its first report late, and displace this one.
    const MemberId id = report.identity().instance();
    if (is_first || !peers_.contains(id)) peers_[id] = peer;
    coordinator_->OnReport(std::move(report), Now());
    AdvanceAfterPause();
  }

  void OnMemberHangUp(MemberId id, const std::shared_ptr<RpcPeer>& peer) {
    const MutexLock lock(mutex_);
    const auto current = peers_.find(id);
    if (current == peers_.end() || current->second != peer) return;  // It has reconnected.
    peers_.erase(current);
    coordinator_->OnDisconnect(id, Now());
    Advance();
  }

  void OnQuestion(pb::Question question, const std::shared_ptr<RpcPeer>& peer) {
    const MutexLock lock(mutex_);
    clients_[question.id().client()] = peer;
    coordinator_->OnQuestion(std::move(question));
    Advance();
  }

  void OnClientHangUp(const std::shared_ptr<RpcPeer>& peer) {
    const MutexLock lock(mutex_);
    std::erase_if(clients_, [&](const auto& entry) { return entry.second == peer; });
  }

  // Waits out an outage of the storage. CANCELLED if the master is stopped before it is over.
  absl::Status AwaitJob() ABSL_LOCKS_EXCLUDED(mutex_) {
    for (int failures = 1;; ++failures) {
      absl::Status taken = TakeOverJob();
      if (!absl::IsUnavailable(taken)) return taken;
      const std::string why = "waiting for storage: " + Printable(MessageOf(taken));
      if (failures == 1) Log(Severity::kWarning, why);
      const MutexLock lock(mutex_);
      if (!HasEnded(status_without_job_)) status_without_job_.set_message(why);
      const auto is_stopped = [this] {
        mutex_.AssertHeld();
        return stopped_ || stop_at_ != absl::InfiniteFuture() || HasEnded(status_without_job_);
      };
      if (changed_.wait_until(mutex_, ToSteady(Now() + kTakeOverBackoff.DelayAfter(failures)),
                              is_stopped))
        return absl::CancelledError();
    }
  }

  absl::Status TakeOverJob() ABSL_LOCKS_EXCLUDED(mutex_) {
    SHOAL_ASSIGN_OR_RETURN(const Isa isa, ChooseIsa());
    SHOAL_ASSIGN_OR_RETURN(
        StartingState start,
        TakeOver(output_, options_.job,
                 options_.restarts > 0 ? Occasion::kMasterRestart : Occasion::kStart,
                 Unguessable() | 1, isa.name, HashBytes(options_.token)));
    const MutexLock lock(mutex_);
    coordinator_ = std::make_unique<Coordinator>(std::move(start), Now());
    Advance();
    return absl::OkStatus();
  }

  // Keeps the coordinator going until this process has no more reason to stay.
  absl::Status Tick() {
    const MutexLock lock(mutex_);
    absl::Time give_up_at = absl::InfiniteFuture();
    for (; !stopped_;
         changed_.wait_until(mutex_, ToSteady(is_behind_ ? paused_until_ : Now() + kTick))) {
      if (coordinator_) AdvanceAfterPause();
      if (coordinator_ && coordinator_->fenced()) {
        LogWarning("another master has taken over");
        break;
      }
      if (!coordinator_ || coordinator_->ended()) {
        if (give_up_at == absl::InfiniteFuture()) disk_.Add(options_.on_end_written);
        const absl::Duration linger =
            reconciler_knows_the_end_ ? LeaseOf(options_.job.spec()) : kTimeToTellTheEnd;
        give_up_at = std::min(give_up_at, Now() + linger);
        if (Now() >= give_up_at ||
            (reconciler_knows_the_end_ && peers_.empty() && Now() >= watched_until_))
          break;
      }
      if (Now() >= stop_at_ && !(coordinator_ && coordinator_->has_leaving_ps())) break;
    }
    stopped_ = true;
    if (const pb::JobStatus status = CurrentStatus();
        status.has_reason() && options_.logs_failure) {
      Log(Severity::kError, status.reason() + ": " + status.message());
    }
    return absl::OkStatus();
  }

  void AdvanceAfterPause() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (Now() >= paused_until_) return Advance();
    if (!std::exchange(is_behind_, true)) changed_.notify_all();
  }

  // Has the coordinator make a pass, and carries out its decisions.
  void Advance() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (stopped_) return;
    const absl::Time began = Now();
    Coordinator::Effects effects = coordinator_->Advance(began);
    const absl::Duration took = Now() - began;
    paused_until_ =
        took < kQuickPass ? began : began + std::min(kLongestPause, kPausePerWork * took);
    is_behind_ = false;
    for (const auto& [id, orders] : effects.orders) {
      if (const auto peer = peers_.find(id); peer != peers_.end()) peer->second->Send(orders);
    }
    for (const auto& [id, answer] : effects.answers) {
      if (const auto peer = clients_.find(id); peer != clients_.end()) peer->second->Send(answer);
    }
    for (const MemberId id : effects.expired) {
      if (const auto peer = peers_.find(id); peer != peers_.end()) peer->second->Cancel();
    }
    for (const pb::Event& event : effects.events) {
      const bool is_bad = event.type() == pb::Event::Warning || event.type() == pb::Event::Lost;
      Log(is_bad ? Severity::kWarning : Severity::kInfo, event.message());
    }
    if (effects.writes_status) {
      disk_.Add([this, summary = JobSummary{CurrentStatus(), CurrentEvents(),
                                            coordinator_->history()}] { WriteStatus(summary); });
    }
    if (effects.commit) {
      disk_.Add(
          [this, commit = *std::move(effects.commit)]() mutable { Write(std::move(commit)); });
    }
    if (effects.poll) {
      if (!polling_) polling_.emplace(1);
      polling_->Add([this, poll = *std::move(effects.poll)] { PollSource(poll); });
    }
    if (effects.reads_output) disk_.Add([this] { ReadOutput(); });
    if (coordinator_->ended() && peers_.empty()) changed_.notify_all();
  }

  // The next three run on `disk_`.
  void WriteStatus(const JobSummary& summary) ABSL_LOCKS_EXCLUDED(mutex_) {
    absl::Status done = reporter_.Write(summary);
    if (HasFinalModel(summary.status)) done.Update(output_.RemoveCopies());
    if (!done.ok()) LogWarning("%s", done.message());
  }

  void Write(Commit commit) ABSL_LOCKS_EXCLUDED(mutex_) {
    absl::StatusOr<pb::CommitRecord> committed = CarryOut(output_, std::move(commit));
    const MutexLock lock(mutex_);
    coordinator_->OnCommitted(std::move(committed), Now());
    Advance();
  }

  void ReadOutput() ABSL_LOCKS_EXCLUDED(mutex_) {
    const absl::StatusOr<Output::Contents> contents = output_.Read();
    const MutexLock lock(mutex_);
    coordinator_->OnOutputRead(contents);
    changed_.notify_all();
  }

  // It runs on `polling_`.
  void PollSource(const Poll& poll) ABSL_LOCKS_EXCLUDED(mutex_) {
    if (!source_) source_ = Source::For(options_.job, output_);
    absl::StatusOr<Polled> polled = source_->Next(poll, Now());
    const MutexLock lock(mutex_);
    coordinator_->OnPolled(std::move(polled), Now());
    Advance();
  }

  pb::JobStatus CurrentStatus(int most_evaluations = INT_MAX) const
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    pb::JobStatus status =
        coordinator_ ? coordinator_->Status(most_evaluations) : status_without_job_;
    status.mutable_master()->set_pid(getpid());
    status.mutable_master()->set_restarts(options_.restarts);
    return status;
  }

  pb::EventList CurrentEvents() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    pb::EventList list;
    if (coordinator_) *list.mutable_events() = coordinator_->Events();
    return list;
  }

  pb::JobStatus Status() override {
    const MutexLock lock(mutex_);
    return CurrentStatus();
  }

  pb::EventList Events() override {
    const MutexLock lock(mutex_);
    return CurrentEvents();
  }

  pb::History History() override {
    const MutexLock lock(mutex_);
    return coordinator_ ? coordinator_->history() : pb::History();
  }

  pb::PartitionMap Partitions() override {
    const MutexLock lock(mutex_);
    return coordinator_ ? coordinator_->Partitions() : pb::PartitionMap();
  }

  void OnWatched() override {
    const MutexLock lock(mutex_);
    if (!HasEnded(CurrentStatus(0))) watched_until_ = Now() + kTimeToShowTheEnd;
  }

  // Answers once the reconciler has the request, so that it outlives this master.
  absl::Status Scale(const pb::Scale& scale) override {
    const MutexLock lock(mutex_);
    if (HasEnded(CurrentStatus())) return absl::FailedPreconditionError("the job has ended");
    if (!coordinator_) return absl::UnavailableError("the master is still starting; try again");
    SHOAL_RETURN_IF_ERROR(coordinator_->CheckScale(scale));
    pending_scale_.MergeFrom(scale);
    scale_request_ = static_cast<int64_t>(Unguessable() >> 12) + 1;
    if (scale_waiters_ < kMostScaleWaiters) {
      ++scale_waiters_;
      changed_.wait_until(mutex_, ToSteady(Now() + kLongestWaitForReconciler), [this] {
        mutex_.AssertHeld();
        return scale_request_ == 0;
      });
      --scale_waiters_;
    }
    return absl::OkStatus();
  }

  absl::Status RollBack(const pb::Rollback& request) override {
    const MutexLock lock(mutex_);
    if (HasEnded(CurrentStatus())) return absl::FailedPreconditionError("the job has ended");
    if (!coordinator_) return absl::UnavailableError("the master is still starting; try again");
    const auto outcome = std::make_shared<std::optional<absl::Status>>();
    coordinator_->RollBack(request, [this, outcome](const absl::Status& status) {
      *outcome = status;
      changed_.notify_all();
    });
    Advance();
    changed_.wait_until(mutex_, ToSteady(Now() + kLongestWaitForRollback),
                        [&] { return outcome->has_value(); });
    return outcome->value_or(
        absl::FailedPreconditionError("the output is slow, and the rollback is still under way; "
                                      "the job's events will tell of it"));
  }

  pb::SupervisionReply Supervise(const pb::Supervision& supervision) override {
    const MutexLock lock(mutex_);
    pb::SupervisionReply reply;
    if (supervision.scale_request() == scale_request_) {
      scale_request_ = 0;
      pending_scale_.Clear();
    } else if (scale_request_ != 0) {
      reply.set_scale_request(scale_request_);
      *reply.mutable_scale() = pending_scale_;
    }
    if (coordinator_) {
      coordinator_->OnSupervision(supervision, Now());
      Advance();
      coordinator_->ListSilent(reply);
    } else if (const auto& told = supervision.ending();
               supervision.has_ending() && !HasEnded(status_without_job_)) {
      status_without_job_ = Ended(status_without_job_, told.phase(), told.reason(), told.message());
    }
    *reply.mutable_status() = CurrentStatus(supervision.evaluations());
    reconciler_knows_the_end_ = HasEnded(reply.status());
    changed_.notify_all();
    return reply;
  }

  // Each holds one of the REST server's few threads, and the reconciler needs one too.
  static constexpr int kMostScaleWaiters = 2;

  const MasterOptions options_;
  const Access access_;
  const Output output_;
  Reporter reporter_;  // Only `disk_` uses it.

  Mutex mutex_;
  ConditionVariable changed_;
  // This is null while the master is starting, and if that fails.
  std::unique_ptr<Coordinator> coordinator_ ABSL_GUARDED_BY(mutex_) ABSL_PT_GUARDED_BY(mutex_);
  pb::JobStatus status_without_job_ ABSL_GUARDED_BY(mutex_);
  std::map<MemberId, std::shared_ptr<RpcPeer>> peers_ ABSL_GUARDED_BY(mutex_);
  std::map<uint64_t, std::shared_ptr<RpcPeer>> clients_ ABSL_GUARDED_BY(mutex_);
  pb::Scale pending_scale_ ABSL_GUARDED_BY(mutex_);
  int64_t scale_request_ ABSL_GUARDED_BY(mutex_) = 0;
  int scale_waiters_ ABSL_GUARDED_BY(mutex_) = 0;
  bool reconciler_knows_the_end_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Time stop_at_ ABSL_GUARDED_BY(mutex_) = absl::InfiniteFuture();
  absl::Time watched_until_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Time paused_until_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  bool is_behind_ ABSL_GUARDED_BY(mutex_) = false;  // Reports have come since the last pass.

  std::unique_ptr<Source> source_;  // Only `polling_` uses it.
  // These two come last, so that their work ends before the rest is destroyed.
  std::optional<ThreadPool> polling_ ABSL_GUARDED_BY(mutex_);
  ThreadPool disk_{1};
};

}  // namespace

absl::Status RunMaster(const MasterOptions& options, const Stops& stops) {
  return MasterProcess(options).Run(stops);
}

}  // namespace shoal

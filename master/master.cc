#include "master/master.h"

#include <unistd.h>

#include <condition_variable>
#include <mutex>

#include "lib/base/clock.h"
#include "lib/base/hash.h"
#include "lib/spec/job_status.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/spec/spec.h"
#include "lib/base/status.h"
#include "lib/base/thread_pool.h"
#include "lib/model/isa.h"
#include "lib/net/rpc.h"
#include "master/coordinator.h"
#include "master/dashboard/reporter.h"
#include "master/rest.h"

namespace shoal {
namespace {

constexpr absl::Duration kTick = absl::Milliseconds(25);

constexpr absl::Duration kNeedsNoRest = absl::Microseconds(100);
constexpr absl::Duration kLongestRest = absl::Milliseconds(10);
constexpr int kRestPerWork = 10;

// When all of a job's processes get SIGTERM, the ps need this long to say so.
constexpr absl::Duration kLingerAfterSigterm = absl::Milliseconds(300);

constexpr absl::Duration kLongestWaitForReconciler = absl::Seconds(2);

// Longer than an operator takes to be replaced.
constexpr absl::Duration kTimeToTellTheEnd = absl::Seconds(30);

// A dashboard asks once a second, and is to learn how the job has ended.
constexpr absl::Duration kTimeToShowTheEnd = absl::Milliseconds(1500);

// Connects a Coordinator to gRPC, REST, the disk and the clock.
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
    SHOAL_ASSIGN_OR_RETURN(const auto rest,
                           HttpServer::Start(options_.rest, [this](const HttpRequest& request) {
                             return Route(request, *this, access_);
                           }));
    const std::stop_callback on_leave(stops.leave, [this] {
      const std::scoped_lock lock(mutex_);
      stop_at_ = std::min(stop_at_, Now() + kLingerAfterSigterm);
    });
    const std::stop_callback on_halt(stops.halt, [this] {
      const std::scoped_lock lock(mutex_);
      stopped_ = true;
      changed_.notify_all();
    });
    std::unique_ptr<RpcServer> rpc;
    if (const absl::Status started = TakeOverJob(); started.ok()) {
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
    } else {
      const std::scoped_lock lock(mutex_);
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

    ~MemberStream() override {
      const std::scoped_lock lock(master_.mutex_);
      const auto current = master_.peers_.find(id_);
      if (current == master_.peers_.end() || current->second != peer_)
        return;  // It has reconnected.
      master_.peers_.erase(current);
      master_.coordinator_->OnDisconnect(id_, Now());
      master_.Advance();
    }

    RpcMessage& inbox() override { return report_; }

    void OnMessage() override {
      const std::scoped_lock lock(master_.mutex_);
      // A stream that was given up may deliver its first report late, and displace this one.
      const bool is_first = std::exchange(id_, report_.identity().instance()) == 0;
      if (is_first || !master_.peers_.contains(id_)) master_.peers_[id_] = peer_;
      master_.coordinator_->OnReport(std::move(report_), Now());
      master_.AdvanceOnceRested();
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

    ~ClientStream() override {
      const std::scoped_lock lock(master_.mutex_);
      std::erase_if(master_.clients_, [&](const auto& entry) { return entry.second == peer_; });
    }

    RpcMessage& inbox() override { return question_; }

    void OnMessage() override {
      const std::scoped_lock lock(master_.mutex_);
      master_.clients_[question_.id().client()] = peer_;
      master_.coordinator_->OnQuestion(std::move(question_));
      master_.Advance();
    }

   private:
    MasterProcess& master_;
    const std::shared_ptr<RpcPeer> peer_;
    pb::Question question_;
  };

  absl::Status TakeOverJob() {
    SHOAL_ASSIGN_OR_RETURN(const Isa isa, ChooseIsa());
    SHOAL_ASSIGN_OR_RETURN(
        Inheritance inheritance,
        TakeOver(output_, options_.job,
                 options_.restarts > 0 ? Occasion::kMasterRestart : Occasion::kStart,
                 Unguessable() | 1, isa.name, RunId()));
    const std::scoped_lock lock(mutex_);
    coordinator_ = std::make_unique<Coordinator>(std::move(inheritance), Now());
    Advance();
    return absl::OkStatus();
  }

  // Until there is no more reason to stay.
  absl::Status Tick() {
    std::unique_lock lock(mutex_);
    absl::Time give_up_at = absl::InfiniteFuture();
    for (; !stopped_;
         changed_.wait_until(lock, ToSteady(is_behind_ ? rested_at_ : Now() + kTick))) {
      if (coordinator_) AdvanceOnceRested();
      if (InCharge() && coordinator_->fenced() && !GiveWayToAnotherJob()) {
        LogWarning("another master has taken over");
        break;
      }
      if (!InCharge() || coordinator_->ended()) {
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

  uint64_t RunId() const { return HashBytes(options_.token); }

  bool InCharge() const { return coordinator_ && !HasEnded(status_without_job_); }

  // Fails this job if it was another that fenced us. Or else our replacement would take the output
  // back, and so on for ever. Needs `mutex_`.
  bool GiveWayToAnotherJob() {
    const absl::StatusOr<Output::Contents> contents = output_.Read();
    if (!contents.ok() || contents->manifests.empty()) return false;
    const pb::Manifest& newest = contents->manifests.front();
    if (newest.run_id() == RunId()) return false;
    status_without_job_ =
        Ended(coordinator_->Status(), pb::JobStatus::Failed, "OutputInUse",
              absl::StrFormat(
                  "another job, named %s, has taken over %s; give each job an output of its own",
                  newest.job().metadata().name(), output_.folder()));

    return true;
  }

  // Deciding looks at every member, so in a large job many reports share one go. Needs `mutex_`.
  void AdvanceOnceRested() {
    if (Now() >= rested_at_) return Advance();
    if (!std::exchange(is_behind_, true)) changed_.notify_all();
  }

  // Carries out the coordinator's decisions. Needs `mutex_`.
  void Advance() {
    if (stopped_) return;
    const absl::Time began = Now();
    Coordinator::Effects effects = coordinator_->Advance(began);
    const absl::Duration took = Now() - began;
    rested_at_ = took < kNeedsNoRest ? began : began + std::min(kLongestRest, kRestPerWork * took);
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
    bool status_is_news = false;
    for (const pb::Event& event : effects.events) {
      const bool is_bad = event.type() == pb::Event::Warning || event.type() == pb::Event::Lost;
      Log(is_bad ? Severity::kWarning : Severity::kInfo, event.message());
      status_is_news = status_is_news || event.type() == pb::Event::MasterStarted ||
                       event.type() == pb::Event::Checkpointed ||
                       event.type() == pb::Event::Finished;
    }
    if (status_is_news) {
      disk_.Add(
          [this, account = Account{CurrentStatus(), CurrentEvents(), coordinator_->Course()}] {
            absl::Status done = reporter_.Write(account);
            if (HasFinalModel(account.status)) done.Update(output_.RemoveCopies());
            if (!done.ok()) LogWarning("%s", done.message());
          });
    }
    if (effects.commit) {
      disk_.Add([this, commit = *std::move(effects.commit)] {
        absl::StatusOr<pb::Manifest> committed = CarryOut(output_, commit);
        const std::scoped_lock lock(mutex_);
        coordinator_->OnCommitted(std::move(committed), Now());
        Advance();
      });
    }
    if (coordinator_->ended() && peers_.empty()) changed_.notify_all();
  }

  // Needs `mutex_`.
  pb::JobStatus CurrentStatus() const {
    pb::JobStatus status = InCharge() ? coordinator_->Status() : status_without_job_;
    status.mutable_master()->set_pid(getpid());
    status.mutable_master()->set_restarts(options_.restarts);
    return status;
  }

  // Needs `mutex_`.
  pb::EventList CurrentEvents() const {
    pb::EventList list;
    if (coordinator_) *list.mutable_events() = coordinator_->Events();
    return list;
  }

  pb::JobStatus Status() override {
    const std::scoped_lock lock(mutex_);
    return CurrentStatus();
  }

  pb::EventList Events() override {
    const std::scoped_lock lock(mutex_);
    return CurrentEvents();
  }

  pb::History Course() override {
    const std::scoped_lock lock(mutex_);
    return coordinator_ ? coordinator_->Course() : pb::History();
  }

  pb::PartitionMap Partitions() override {
    const std::scoped_lock lock(mutex_);
    if (InCharge() && !coordinator_->ended()) watched_until_ = Now() + kTimeToShowTheEnd;
    return coordinator_ ? coordinator_->Partitions() : pb::PartitionMap();
  }

  // Answers once the reconciler has the request, so that it outlives this master.
  absl::Status Scale(const pb::Scale& scale) override {
    std::unique_lock lock(mutex_);
    if (HasEnded(CurrentStatus())) return absl::FailedPreconditionError("the job has ended");
    if (!coordinator_) return absl::UnavailableError("the master is still starting; try again");
    if (const pb::JobStatus status = CurrentStatus();
        (scale.has_workers() && status.workers().has_autoscale()) ||
        (scale.has_ps() && status.ps().has_autoscale())) {
      return Error(absl::StatusCode::kFailedPrecondition,
                   "the autoscaler sets that count; change the bounds in spec.%s.autoscale",
                   scale.has_workers() && status.workers().has_autoscale() ? "worker" : "ps");
    }
    if (const int partitions = coordinator_->spec().ps().partitions(); scale.ps() > partitions) {
      return Invalid("ps: must be at most %d, the number of the model's partitions, but is %d",
                     partitions, scale.ps());
    }
    pending_scale_.MergeFrom(scale);
    scale_request_ = static_cast<int64_t>(Unguessable() >> 12) + 1;
    if (scale_waiters_ < kMostScaleWaiters) {
      ++scale_waiters_;
      changed_.wait_until(lock, ToSteady(Now() + kLongestWaitForReconciler),
                          [this] { return scale_request_ == 0; });
      --scale_waiters_;
    }
    return absl::OkStatus();
  }

  pb::SupervisionReply Supervise(const pb::Supervision& supervision) override {
    const std::scoped_lock lock(mutex_);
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
    }
    *reply.mutable_status() = CurrentStatus();
    reconciler_knows_the_end_ = HasEnded(reply.status());
    changed_.notify_all();
    return reply;
  }

  // Each holds one of the REST server's few threads, and the reconciler needs one too.
  static constexpr int kMostScaleWaiters = 2;

  const MasterOptions options_;
  const Access access_;
  const Output output_;
  Reporter reporter_;  // For `disk_` alone.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::unique_ptr<Coordinator> coordinator_;  // Null while starting, and if that fails.
  pb::JobStatus status_without_job_;
  std::map<MemberId, std::shared_ptr<RpcPeer>> peers_;
  std::map<uint64_t, std::shared_ptr<RpcPeer>> clients_;
  pb::Scale pending_scale_;
  int64_t scale_request_ = 0;
  int scale_waiters_ = 0;
  bool reconciler_knows_the_end_ = false;
  absl::Time stop_at_ = absl::InfiniteFuture();
  absl::Time watched_until_ = absl::InfinitePast();
  bool stopped_ = false;
  absl::Time rested_at_ = absl::InfinitePast();
  bool is_behind_ = false;  // Reports have come since the last Advance().

  ThreadPool disk_{1};
};

}  // namespace

absl::Status RunMaster(const MasterOptions& options, const Stops& stops) {
  return MasterProcess(options).Run(stops);
}

}  // namespace shoal

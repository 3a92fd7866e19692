#include "operator/kubernetes/job_controller.h"

#include "absl/strings/str_cat.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "operator/kubernetes/pod_spec.h"

namespace shoal::kubernetes {
namespace {

constexpr absl::Duration kNever = absl::InfiniteDuration();
constexpr absl::Duration kPass = absl::Seconds(1);
constexpr absl::Duration kHurriedPass = absl::Milliseconds(200);
constexpr absl::Duration kRetry = absl::Seconds(2);
constexpr absl::Duration kPublishProgressEvery = absl::Seconds(5);
constexpr absl::Duration kWaitForPredecessor = absl::Seconds(30);
constexpr absl::Duration kLongSilence = absl::Seconds(10);

// So that a large job does not keep a thread from the others for long.
constexpr int kMostStartsInPass = 100;

// The newest REST scale request that the spec includes.
constexpr const char* kScaleRequestAnnotation = "shoal.dev/scale-request";

// One ps at a time may be evicted, and none while the copies of the last are being made anew.
int PsToKeep(const Reconciler& run) {
  return run.supervision().replicas().ps() - (run.status().copies().coming() > 0 ? 0 : 1);
}

}  // namespace

JobController::JobController(Api& api, OutputClaims& claims, std::string default_image,
                             const Json& object)
    : api_(api),
      claims_(claims),
      default_image_(std::move(default_image)),
      job_(object),
      output_(LocateOutput(job_)),
      record_(job_, At(object, "status"), events_),
      services_(api, events_),
      pods_(api, events_, job_),
      published_(object.contains("status") ? record_.ToJson() : Json()) {}

absl::Time JobController::Pass(Cache::View view, absl::Time now) {
  if (At(*view.job, "metadata").contains("deletionTimestamp")) return absl::InfiniteFuture();
  if (NumberAt(*view.job, "metadata", "generation") > job_.generation()) Adopt(*view.job);
  // With a field that the API server knows and we do not, an upgrade is under way.
  if (!job_.validity().ok() && !record_.finished_at() &&
      (record_.has_run() || IsUnknownField(job_.validity()))) {
    events_.Warn("FailedValidation",
                 "this operator cannot read the spec, and leaves the job as it is: " +
                     MessageOf(job_.validity()));
    events_.Flush(api_, job_, now);
    return absl::InfiniteFuture();
  }
  record_.Follow(job_, now);
  absl::Duration wait = kNever;
  if (!record_.finished_at()) {
    pods_.Observe(std::move(view.pods), record_.crashes(), now);
    wait = Advance(now);
  }
  wait = std::min(wait, Publish(now));
  return now + (wait == kNever ? Expire(now) : wait);
}

absl::Duration JobController::Advance(absl::Time now) {
  const bool suspend = job_.settings().spec().suspend();
  if (!run_) {
    const bool is_valid = job_.validity().ok() && (record_.has_run() || output_.ok());
    if (suspend && is_valid && !pods_.AnyAlive() && !record_.is_in_run()) {
      record_.ShowSuspended();
      return kNever;
    }
    // Its ps are saving a last checkpoint, which a new master would not wait for.
    const absl::Time created =
        ParseTimestamp(TextAt(job_.metadata(), "creationTimestamp")).value_or(now);
    if (!record_.is_in_run() && pods_.AnyPredecessorAlive() && now < created + kWaitForPredecessor)
      return kPass;
    run_.emplace(job_.settings(), record_.BeginRun(default_image_));
  }
  if (!job_.validity().ok()) run_->Fail("InvalidSpec", MessageOf(job_.validity()));
  if (!HasEnded(run_->status()) && !pods_.AnyStarted()) ClaimOutput();
  run_->Edit(job_.settings().spec());
  const absl::Status services =
      HasEnded(run_->status()) ? absl::OkStatus() : services_.Ensure(job_, PsToKeep(*run_), now);
  if (suspend) run_->Suspend();
  const std::string sent = ToJsonText(run_->supervision());
  const std::optional<pb::SupervisionReply> reply = AskMaster(now);
  std::vector<Instance> instances = pods_.List();
  // A master with another token or authority is of no use, however well it is.
  if (!reply && absl::IsUnauthenticated(master_silence_) && !services_.token().empty()) {
    for (Instance& instance : instances) instance.ready = false;
  }
  const std::vector<Action> actions = run_->Reconcile(instances, reply, now);
  pods_.Follow(*run_, reply, now);
  const bool done = CarryOut(actions, services, now);

  if (run_->finished() && done) {
    record_.EndRun(*run_);
    run_.reset();
    master_.reset();
    claims_.Release(job_.name());
    return record_.finished_at() ? kNever : Advance(now);
  }
  record_.ShowRun(*run_, FindPendingCause(now));
  const bool hurries = sent != ToJsonText(run_->supervision()) || (!reply && master_);
  return hurries ? kHurriedPass : kPass;
}

void JobController::Adopt(const Json& object) {
  job_ = ShoalJob(object);
  output_ = LocateOutput(job_);
}

void JobController::ClaimOutput() {
  if (!record_.has_run()) {
    if (!output_.ok()) return run_->Fail("InvalidSpec", MessageOf(output_.status()));
    if (*output_ != record_.output_location()) claims_.Release(job_.name());
    record_.PinOutput(*output_);
  }
  if (const std::string holder = claims_.Claim(job_.name(), record_.output_location());
      holder != job_.name().name) {
    run_->Fail("OutputInUse", absl::StrCat("spec.output is in use by the job ", holder,
                                           "; wait for it, or choose another output"));
  }
}

// A bad edit of a running job only keeps new pods from starting, and can be undone.
absl::Status JobController::CheckOutput() const {
  if (!output_.ok() || *output_ == record_.output_location()) return output_.status();
  return Error(absl::StatusCode::kFailedPrecondition,
               "spec.output: an edit of the volumes has moved it from %s to %s; undo that",
               record_.output_location(), *output_);
}

std::optional<pb::SupervisionReply> JobController::AskMaster(absl::Time now) {
  const Pod* pod = pods_.FindMaster();
  const absl::Time silent_since = std::exchange(master_silent_since_, absl::InfiniteFuture());
  const bool lacks_authority =
      job_.settings().spec().security().mutual_tls() && services_.authority().empty();
  if (pod == nullptr || pod->ip.empty() || !pod->has_running_containers || !run_->needs_master() ||
      lacks_authority || services_.token().empty()) {
    master_.reset();
    return std::nullopt;
  }
  // Straight to the pod, since the Service may still lead to the master before it.
  if (const std::string key = pod->ip + services_.token() + services_.authority();
      !master_ || key != master_key_) {
    absl::StatusOr<MasterClient> client = MasterClient::Create(
        {pod->ip, kRestPort}, services_.token(), job_.settings().spec(), services_.authority());
    if (!client.ok()) return std::nullopt;
    master_ = *std::move(client);
    master_key_ = key;
  }
  absl::StatusOr<pb::SupervisionReply> reply = master_->Supervise(run_->supervision());
  master_silence_ = reply.status();
  if (!reply.ok()) {
    if (pod->instance.ready) master_silent_since_ = std::min(silent_since, now);
    return std::nullopt;
  }
  if (HasEnded(run_->status())) return *std::move(reply);
  if (reply->scale_request() != 0 && !WriteToSpec(*reply)) reply->clear_scale_request();
  reply->clear_scale();  // The spec alone says how many there are.
  return *std::move(reply);
}

// Only once, so that a later `kubectl scale` stands. Returns whether the request is dealt with.
bool JobController::WriteToSpec(const pb::SupervisionReply& scale_request) {
  const std::string id = std::to_string(scale_request.scale_request());
  if (TextAt(job_.metadata(), "annotations", kScaleRequestAnnotation) == id) return true;
  const pb::Scale& scale = scale_request.scale();
  Json patch = {
      {"metadata", {{"uid", job_.uid()}, {"annotations", {{kScaleRequestAnnotation, id}}}}}};
  if (scale.has_workers()) patch["spec"]["worker"]["replicas"] = scale.workers();
  if (scale.has_ps()) patch["spec"]["ps"]["replicas"] = scale.ps();
  if (scale.has_copies()) patch["spec"]["ps"]["copies"] = scale.copies();
  const absl::StatusOr<Json> patched = api_.Patch(kShoalJobs.PathOf(job_.name()), patch);
  if (absl::IsUnavailable(patched.status())) return false;
  if (!patched.ok()) {
    events_.Warn("FailedScale", "cannot scale as asked over REST: " + MessageOf(patched.status()));
    return true;
  }
  events_.Note("Scaled", "scaled over REST to " + ToJsonText(scale));
  Adopt(*patched);
  if (job_.validity().ok()) run_->Edit(job_.settings().spec());
  return true;
}

bool JobController::CarryOut(const std::vector<Action>& actions, const absl::Status& services,
                             absl::Time now) {
  std::set<Role> refused;
  absl::Status status;
  int starts = 0;
  for (const Action& action : actions) {
    if (action.kind != Action::Kind::kStart) {
      if (status.ok()) status = Remove(action, now);
      continue;
    }
    if (refused.contains(action.role) || HasEnded(run_->status()) || ++starts > kMostStartsInPass)
      continue;
    const absl::Status started = services.ok() ? Start(action, now) : services;
    if (started.ok()) continue;
    refused.insert(action.role);
    run_->OnRefused(action.role, started, now);
    if (absl::IsInvalidArgument(started) && !record_.has_run())
      run_->Fail("InvalidSpec", MessageOf(started));
  }
  if (status.ok()) status = pods_.Prune(run_->supervision().crashes());
  if (!status.ok())
    LogWarning("%s/%s: cannot delete a pod: %s", job_.name().space, job_.name().name,
               status.message());
  return status.ok();
}

absl::Status JobController::Start(const Action& action, absl::Time now) {
  SHOAL_RETURN_IF_ERROR(CheckOutput());
  Launch launch{.image = record_.image(),
                .master_host = services_.master_host(),
                .master_restarts = run_->supervision().master_restarts(),
                .avoided_nodes = pods_.silent_nodes()};
  SHOAL_ASSIGN_OR_RETURN(const Json pod, BuildPod(job_, action.role, action.name, launch));
  absl::Status created = pods_.Start(pod, now);
  // OpenShift gives each namespace its own users, and refuses a pod that names another.
  if (absl::IsPermissionDenied(created)) {
    launch.names_user = false;
    SHOAL_ASSIGN_OR_RETURN(const Json other, BuildPod(job_, action.role, action.name, launch));
    if (absl::Status second = pods_.Start(other, now); !absl::IsPermissionDenied(second))
      created = std::move(second);
  }
  if (absl::IsAlreadyExists(created)) return absl::AbortedError(created.message());
  if (!absl::IsInvalidArgument(created)) return created;
  return Invalid("spec.%s, or a setting for all pods, makes a pod that Kubernetes refuses: %s",
                 SectionOf(action.role), created.message());
}

absl::Status JobController::Remove(const Action& action, absl::Time now) {
  const pb::JobStatus& status = run_->status();
  if (action.kind == Action::Kind::kStop) return pods_.Stop(action.name);
  if (action.kind == Action::Kind::kKill)
    return HasEnded(status) ? pods_.KillAndConfirm(action.name, now) : pods_.Kill(action.name);
  // The master's log tells how a failure came about, unless it is the final model's quality.
  return pods_.Remove(
      action.name, /*keep_for_logs=*/action.role == Role::kMaster && run_->master_found_the_end() &&
                       status.phase() == pb::JobStatus::Failed && !HasFinalModel(status));
}

std::optional<PendingCause> JobController::FindPendingCause(absl::Time now) const {
  for (const Role role : kRoles) {
    const absl::Status refusal = run_->RefusalOf(role);
    if (refusal.ok() || absl::IsAborted(refusal))
      continue;  // Then the next pass sees what has the name.
    return PendingCause{"FailedCreatePod", absl::StrCat("cannot create a ", NameOf(role),
                                                        " pod: ", refusal.message())};
  }
  if (now - master_silent_since_ > kLongSilence) {
    return PendingCause{
        "MasterUnreachable",
        absl::StrCat("the master is ready, but the operator cannot reach it; does a "
                     "NetworkPolicy stand in the way? ",
                     master_silence_.message())};
  }
  return pods_.FindPendingCause(now);
}

absl::Duration JobController::Publish(absl::Time now) {
  const Json status = record_.ToJson();
  if (status != published_) {
    const absl::Time due = published_at_ + kPublishProgressEvery;
    const bool urgent = JobRecord::DifferBeyondProgress(status, published_);
    if (!urgent && now < due) {
      events_.Flush(api_, job_, now);
      return due - now;
    }
    const Json patch = {{{"op", "test"}, {"path", "/metadata/uid"}, {"value", uid()}},
                        {{"op", "add"}, {"path", "/status"}, {"value", status}}};
    if (const absl::Status written =
            api_.Patch(kShoalJobs.PathOf(job_.name()) + "/status", patch).status();
        !written.ok()) {
      if (!absl::IsNotFound(written))
        LogWarning("%s/%s: cannot write the status: %s", job_.name().space, job_.name().name,
                   written.message());
      return kRetry;
    }
    published_ = status;
    published_at_ = now;
  }
  events_.Flush(api_, job_, now);
  return kNever;
}

absl::Duration JobController::Expire(absl::Time now) {
  // From the spec as written, because a job whose spec does not parse expires too.
  const Json& ttl = At(job_.spec(), "ttlSecondsAfterFinished");
  if (!record_.finished_at() || !ttl.is_number()) return kNever;
  const absl::Duration left = *record_.finished_at() + absl::Seconds(NumberAt(ttl)) - now;
  if (left > absl::ZeroDuration()) return left;
  return api_.Delete(kShoalJobs.PathOf(job_.name()), uid()).ok() ? kNever : kRetry;
}

}  // namespace shoal::kubernetes

#include "operator/local/local_job.h"

#include <filesystem>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/process.h"
#include "lib/base/proto_json.h"
#include "lib/base/status.h"
#include "lib/checkpoint/resume.h"
#include "lib/net/certificates.h"
#include "lib/net/token.h"
#include "lib/spec/job_status.h"
#include "lib/spec/member_name.h"
#include "lib/spec/spec.h"
#include "operator/local/local_processes.h"
#include "operator/local/machine.h"
#include "operator/local/run_folder.h"
#include "operator/local/tls_folder.h"
#include "operator/master_client.h"
#include "operator/reconciler.h"

namespace shoal {
namespace {

constexpr absl::Duration kPass = absl::Milliseconds(100);
constexpr absl::Duration kHurriedPass = absl::Milliseconds(10);
constexpr const char* kAnyPort = "127.0.0.1:0";

// Takes the output, unless the job cannot run there. Then it is left as it was.
absl::StatusOr<RunFolder> Claim(const Output& output, const pb::Job& job) {
  const std::string path = RunFolder::For(output.folder());
  absl::StatusOr<RunFolder> folder = RunFolder::Lock(path);
  if (!absl::IsNotFound(folder.status())) {
    SHOAL_RETURN_IF_ERROR(folder.ok() ? folder->CheckNothingIsInTheWay() : folder.status());
  }
  SHOAL_RETURN_IF_ERROR(FindResumePoint(output, job, Occasion::kStart).status());
  if (folder.ok()) return folder;
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error)
    return Error(absl::StatusCode::kUnavailable, "cannot create %s: %s", path, error.message());
  return RunFolder::Lock(path);
}

// Connects a Reconciler to child processes and to the master's REST.
class LocalJob {
 public:
  LocalJob(const pb::Job& job, SignalQueue& signals)
      : job_(job), signals_(signals), reconciler_(job) {
    reconciler_.FitToMachine(MostReplicas(job.spec(), Machine::Own()));
  }

  absl::StatusOr<pb::JobStatus> Run(RunFolder& folder, const Address& rest,
                                    const std::function<void(const pb::JobStatus&)>& on_progress) {
    SHOAL_ASSIGN_OR_RETURN(const ReservedPort rpc, ReservedPort::Reserve({}));
    rest_ = rest.ToString();
    rpc_ = rpc.address().ToString();
    if (job_.spec().security().mutual_tls()) SHOAL_RETURN_IF_ERROR(tls_.Create());
    SHOAL_RETURN_IF_ERROR(folder.Advertise({.url = "http://" + rest_, .token = token_}));
    SHOAL_ASSIGN_OR_RETURN(MasterClient master, MasterClient::Create(rest, token_, job_.spec()));
    LogInfo("running %s, with its status at http://%s/v1/job", job_.metadata().name(), rest_);

    while (true) {
      const std::vector<Instance> instances = processes_.List();
      const std::string sent = ToJsonText(reconciler_.supervision());
      std::optional<pb::SupervisionReply> reply;
      if (reconciler_.needs_master()) {
        if (auto answer = master.Supervise(reconciler_.supervision()); answer.ok())
          reply = *std::move(answer);
      }
      for (const Action& action : reconciler_.Reconcile(instances, reply, Now())) {
        SHOAL_RETURN_IF_ERROR(CarryOut(action));
      }
      if (reconciler_.finished()) return reconciler_.status();
      if (reply) on_progress(reconciler_.status());

      const bool hurry = !reply || sent != ToJsonText(reconciler_.supervision());
      const int signal = signals_.Next(hurry ? kHurriedPass : kPass).value_or(SIGCHLD);
      if (signal != SIGCHLD && !Interrupt(signal)) {
        return Ended(
            reconciler_.status(), pb::JobStatus::Suspended, "",
            "stopped without saving; run the job again to resume from its last checkpoint");
      }
    }
  }

  const pb::JobStatus& status() const { return reconciler_.status(); }

 private:
  // False if the user will not wait.
  bool Interrupt(int signal) {
    // Tools such as `timeout` signal a process and then its group, which is one request.
    constexpr absl::Duration kSameRequest = absl::Milliseconds(200);
    // A terminal that closes may say so several times, and nobody is left to be impatient.
    if (interrupted_at_) return signal == SIGHUP || Now() < *interrupted_at_ + kSameRequest;
    interrupted_at_ = Now();
    LogInfo("saving a checkpoint before stopping; interrupt again to stop at once");
    reconciler_.Suspend();
    return true;
  }

  absl::Status CarryOut(const Action& action) {
    switch (action.kind) {
      case Action::Kind::kStart: return Start(action.role, action.name);
      case Action::Kind::kStop: processes_.Stop(action.name); break;
      case Action::Kind::kKill: processes_.Kill(action.name); break;
      case Action::Kind::kRemove: processes_.Remove(action.name); break;
    }
    return absl::OkStatus();
  }

  absl::Status Start(Role role, const std::string& name) {
    if (role == Role::kModelServer || (role == Role::kWorker && IsCustom(job_.spec())))
      return StartProgram(role, name);
    LocalProcesses::Command command{.words = {NameOf(role), "--name", name, "--master", rpc_},
                                    .is_own = true,
                                    .environment = CommonEnvironment()};
    if (role == Role::kWorker && IsTorch(job_.spec())) command.words.emplace_back("--torch");
    if (role == Role::kMaster) {
      const pb::Supervision& wanted = reconciler_.supervision();
      pb::Job job = job_;
      job.mutable_spec()->mutable_worker()->set_replicas(wanted.replicas().workers());
      job.mutable_spec()->mutable_ps()->set_replicas(wanted.replicas().ps());
      job.mutable_spec()->mutable_ps()->set_copies(wanted.replicas().copies());
      command.words = {NameOf(role),
                       "/dev/stdin",
                       "--listen",
                       rest_,
                       "--rpc",
                       rpc_,
                       "--quiet-failure",
                       "--restarts",
                       std::to_string(wanted.master_restarts())};
      command.input = ToJsonText(job);
    }
    return processes_.Start({.name = name, .role = role}, std::move(command));
  }

  // It may be a script, whose own pid the master never hears.
  absl::Status StartProgram(Role role, const std::string& name) {
    const std::string uid = absl::StrFormat("%016x", Unguessable());
    LocalProcesses::Command command{.words = CommandOf(name, job_.spec()),
                                    .environment = CommonEnvironment()};
    command.environment.insert(
        {{kNameVariable, name}, {kMasterVariable, rpc_}, {kUidVariable, uid}});
    return Within(role == Role::kWorker ? "spec.worker.command" : "spec.modelServers",
                  processes_.Start({.name = name, .role = role, .uid = uid}, std::move(command)));
  }

  std::map<std::string, std::string> CommonEnvironment() const {
    return {{kTokenVariable, token_}, {kTlsVariable, tls_.path()}, {kMetricsVariable, kAnyPort}};
  }

  const pb::Job& job_;
  SignalQueue& signals_;
  const std::string token_ = NewToken();
  std::string rest_;
  std::string rpc_;
  TlsFolder tls_;
  Reconciler reconciler_;
  LocalProcesses processes_;

  std::optional<absl::Time> interrupted_at_;
};

}  // namespace

pb::JobStatus RunLocally(const pb::Job& job, const Address& listen,
                         const std::function<void(const pb::JobStatus&)>& on_progress) {
  // Under nohup the job is meant to outlive its terminal.
  struct sigaction hang_up {};
  sigaction(SIGHUP, nullptr, &hang_up);
  SignalQueue signals({SIGINT, SIGTERM, SIGCHLD, hang_up.sa_handler == SIG_IGN ? SIGINT : SIGHUP});
  const auto failed = [&](const pb::JobStatus& status, const std::string& reason,
                          const absl::Status& error) {
    return Ended(status, pb::JobStatus::Failed, reason, MessageOf(error));
  };
  if (const absl::Status fits = CheckFits(job.spec(), Machine::Own()); !fits.ok())
    return failed(BlankStatus(job), "CannotStart", fits);
  const absl::StatusOr<ReservedPort> rest = ReservedPort::Reserve(listen);
  if (!rest.ok()) return failed(BlankStatus(job), "CannotStart", rest.status());
  const Output output(AnyFileSystem(), job.spec().output());
  absl::StatusOr<RunFolder> folder = Claim(output, job);
  if (!folder.ok()) {
    return failed(
        BlankStatus(job),
        absl::IsFailedPrecondition(folder.status()) ? "OutputInUse" : ReasonFor(folder.status()),
        folder.status());
  }
  pb::JobStatus status;
  {
    LocalJob local(job, signals);
    const absl::StatusOr<pb::JobStatus> ended = local.Run(*folder, rest->address(), on_progress);
    status = ended.ok() ? *ended : failed(local.status(), "CannotStart", ended.status());
  }
  if (status.reason() == "OutputInUse") return status;  // The file is the other job's now.
  // The master writes it too, unless it was the master that could not go on. The note of the last
  // checkpoint stays, because it is how a later run knows that one has gone missing.
  const pb::JobStatus written = output.ReadStatus().value_or(pb::JobStatus());
  if (written.phase() != status.phase() || written.message() != status.message()) {
    if (!status.has_checkpoint() && written.has_checkpoint())
      *status.mutable_checkpoint() = written.checkpoint();
    if (status.evaluations().empty()) *status.mutable_evaluations() = written.evaluations();
    output.WriteStatus(status).IgnoreError();
  }
  return status;
}

}  // namespace shoal

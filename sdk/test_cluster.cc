#include "shoal/test_cluster.h"

#include <atomic>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <thread>

#include "absl/strings/str_cat.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/mutex.h"
#include "lib/base/proto_json.h"
#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/checkpoint/resume.h"
#include "lib/net/token.h"
#include "lib/spec/job_status.h"
#include "lib/spec/member_name.h"
#include "lib/spec/spec.h"
#include "lib/spec/yaml.h"
#include "master/master.h"
#include "operator/master_client.h"
#include "ps/ps.h"

namespace shoal {
namespace {

using Json = nlohmann::ordered_json;

constexpr absl::Duration kPoll = absl::Milliseconds(10);
constexpr absl::Duration kTimeToWriteTheEnd = absl::Seconds(30);

absl::StatusOr<pb::Job> JobFor(const TestCluster::Options& options,
                               const std::string& temporary_output) {
  SHOAL_ASSIGN_OR_RETURN(const Json given, ParseYaml(options.spec));
  Json spec = {{"model", {{"type", "custom"}}},
               {"output", temporary_output},
               {"worker", {{"replicas", options.workers}}},
               {"ps", {{"replicas", options.ps}}}};
  if (!given.is_null() && !given.is_object())
    return Invalid("the spec must be a map of fields, but is %s", Dump(given));
  if (!given.is_null()) spec.merge_patch(given);
  // The test plays the programs, so it need not name them.
  const Json unused = Json::array({"true"});
  if (spec["model"].is_object() && spec["model"]["type"] == "custom" && spec["worker"].is_object())
    spec["worker"]["command"] = unused;
  if (spec.contains("modelServers")) {
    for (Json& group : spec["modelServers"]) {
      if (group.is_object()) group["command"] = unused;
    }
  }
  return ParseJob(Dump({{"apiVersion", "shoal.dev/v1"},
                        {"kind", "ShoalJob"},
                        {"metadata", {{"name", "test"}}},
                        {"spec", spec}}));
}

// Destroying it halts the role, as a kill would.
std::jthread Launch(std::function<absl::Status(const Stops&)> role) {
  return std::jthread([role = std::move(role)](const std::stop_token& halt) {
    if (const absl::Status status = role({.halt = halt}); !status.ok())
      Log(Severity::kError, MessageOf(status));
  });
}

class ThreadCluster final : public TestCluster {
 public:
  ThreadCluster(pb::Job job, std::string temporary_output, ReservedPort rest, ReservedPort rpc)
      : job_(std::move(job)),
        temporary_output_(std::move(temporary_output)),
        rest_(std::move(rest)),
        rpc_(std::move(rpc)) {
    KillMaster();
    for (int index = 0; index < job_.spec().ps().replicas(); ++index) AddPs();
  }

  ~ThreadCluster() override {
    master_ = {};
    ps_.clear();
    std::error_code ignored;
    std::filesystem::remove_all(temporary_output_, ignored);
  }

  const std::string& output() const override { return job_.spec().output(); }

  Identity Worker(int index) const override { return Server("", index); }
  Identity Server(const std::string& group, int index) const override {
    return Named(absl::StrCat(PrefixOfGroup(group), index));
  }

  void KillPs(int index) override {
    const MutexLock lock(mutex_);
    ps_.at(index) = {};
    ps_[index] = StartPs(index);
  }

  void AddPs() override {
    const MutexLock lock(mutex_);
    ps_.push_back(StartPs(ps_.size()));
  }

  void KillMaster() override {
    const MutexLock lock(mutex_);
    master_ = {};
    end_is_written_ = false;
    MasterOptions options{job_, token_, rest_.address(), rpc_.address(), masters_++};
    options.on_end_written = [this] { end_is_written_ = true; };
    master_ = Launch(std::bind_front(RunMaster, std::move(options)));
  }

  absl::StatusOr<std::string> Finish(const std::stop_token& give_up) override {
    pb::Supervision supervision;
    supervision.mutable_replicas()->set_workers(job_.spec().worker().replicas());
    supervision.mutable_replicas()->set_ps(job_.spec().ps().replicas());
    for (int index = 0; index < job_.spec().worker().replicas() && !job_.spec().has_data(); ++index)
      supervision.add_completed(Worker(index).name);
    SHOAL_ASSIGN_OR_RETURN(MasterClient master,
                           MasterClient::Create(rest_.address(), token_, job_.spec()));
    while (!HasEnded(final_status_)) {
      if (give_up.stop_requested()) return absl::CancelledError("the job has not ended yet");
      if (const auto reply = master.Supervise(supervision); reply.ok())
        final_status_ = reply->status();
      Pause(kPoll, {});
    }
    // The caller may read the output next, or remove it.
    const absl::Time deadline = Now() + kTimeToWriteTheEnd;
    while (!end_is_written_ && Now() < deadline) Pause(kPoll, {});
    if (final_status_.phase() == pb::JobStatus::Succeeded) return ToJsonText(final_status_);
    return Error(absl::StatusCode::kUnknown, "%s: %s", final_status_.reason(),
                 final_status_.message());
  }

 private:
  Identity Named(std::string name) const {
    return {std::move(name), rpc_.address().ToString(), token_};
  }

  std::jthread StartPs(size_t index) const {
    return Launch(std::bind_front(RunPs, Named(absl::StrCat("ps-", index)), Address()));
  }

  const pb::Job job_;
  const std::string temporary_output_;
  const ReservedPort rest_;
  const ReservedPort rpc_;
  const std::string token_ = NewToken();
  pb::JobStatus final_status_;
  std::atomic<bool> end_is_written_ = false;

  Mutex mutex_;
  int masters_ ABSL_GUARDED_BY(mutex_) = 0;
  std::jthread master_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::jthread> ps_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<TestCluster>> TestCluster::Start(const Options& options) {
  std::error_code unused;
  const std::string temporary = std::filesystem::temp_directory_path(unused) /
                                absl::StrFormat("shoal-test-%016x", Unguessable());
  SHOAL_ASSIGN_OR_RETURN(pb::Job job, JobFor(options, temporary));
  SHOAL_RETURN_IF_ERROR(
      FindResumePoint(Output(AnyFileSystem(), job.spec().output()), job, Occasion::kStart)
          .status());
  SHOAL_ASSIGN_OR_RETURN(ReservedPort rest, ReservedPort::Reserve({}));
  SHOAL_ASSIGN_OR_RETURN(ReservedPort rpc, ReservedPort::Reserve({}));
  return std::make_unique<ThreadCluster>(std::move(job), temporary, std::move(rest),
                                         std::move(rpc));
}

}  // namespace shoal

#pragma once

#include <stop_token>
#include <string>
#include <thread>

#include "lib/base/mutex.h"
#include "lib/member/master_link.h"
#include "sdk/client/runtime.h"

namespace shoal {

// The time for which a process is one of a job's members. All of its clients share it, and their
// calls fail once it has ended. Thread-safe.
class Lifetime {
 public:
  explicit Lifetime(MemberId member, Runtime& runtime = Runtime::System())
      : member_(member), runtime_(runtime) {}

  MemberId member() const { return member_; }
  Runtime& runtime() const { return runtime_; }
  std::stop_token ended() const { return ended_.get_token(); }

  // `why` is what calls then fail with, and the first counts.
  void End(const absl::Status& why);
  absl::Status WhyEnded() const;

 private:
  const MemberId member_;
  Runtime& runtime_;
  std::stop_source ended_;
  mutable Mutex mutex_;
  absl::Status why_ ABSL_GUARDED_BY(mutex_);
};

// The lifetime of a program that takes no tasks, with a thread that keeps reporting to the master.
// It leaves the job when it is ended or destroyed.
class Heartbeat final : public Lifetime, private MasterLink::Member {
 public:
  explicit Heartbeat(const Identity& identity)
      : Heartbeat(identity, std::make_unique<MasterLink>(identity)) {}

  ~Heartbeat() override { End(absl::OkStatus()); }

  // For a model server.
  void Advertise(const std::string& address);

 private:
  Heartbeat(const Identity& identity, std::unique_ptr<MasterLink> link);

  absl::Status Configure(uint64_t /*job_id*/, const pb::Setup& /*setup*/) override {
    return absl::OkStatus();
  }
  void Obey(const pb::Orders& /*orders*/) override {}
  void Describe(pb::Report& report) override;
  void RunLink();

  const std::string group_;
  const std::unique_ptr<MasterLink> link_;
  Mutex address_mutex_;
  std::string address_ ABSL_GUARDED_BY(address_mutex_);
  std::jthread thread_;
};

}  // namespace shoal

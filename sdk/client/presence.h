#pragma once

#include <mutex>
#include <stop_token>
#include <string>
#include <thread>

#include "lib/member/master_link.h"

namespace shoal {

// A process as one of a job's members, for as long as the job has a use for it.
class Lifeline {
 public:
  explicit Lifeline(MemberId member) : member_(member) {}

  MemberId member() const { return member_; }
  std::stop_token ended() const { return ended_.get_token(); }

  // From any thread. `why` is what calls then fail with, and the first counts.
  void End(const absl::Status& why);
  absl::Status WhyEnded() const;

 private:
  const MemberId member_;
  std::stop_source ended_;
  mutable std::mutex mutex_;
  absl::Status why_;
};

// The heartbeats of a program that takes no tasks, on a thread of their own. It leaves the job when
// it is ended or destroyed.
class Presence final : public Lifeline, private MasterLink::Member {
 public:
  explicit Presence(const Identity& identity)
      : Presence(identity, std::make_unique<MasterLink>(identity)) {}

  ~Presence() override { End(absl::OkStatus()); }

  // For a model server.
  void Advertise(const std::string& address);

 private:
  Presence(const Identity& identity, std::unique_ptr<MasterLink> link);

  absl::Status Configure(uint64_t /*job_id*/, const pb::Setup& /*setup*/) override {
    return absl::OkStatus();
  }
  void Obey(const pb::Orders& /*orders*/) override {}
  void Describe(pb::Report& report) override;
  void Attend();

  const std::string group_;
  const std::unique_ptr<MasterLink> link_;
  std::mutex address_mutex_;
  std::string address_;
  std::jthread thread_;
};

}  // namespace shoal

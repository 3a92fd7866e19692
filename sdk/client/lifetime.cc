#include "sdk/client/lifetime.h"

#include "lib/spec/member_name.h"

namespace shoal {

void Lifetime::End(const absl::Status& why) {
  {
    const MutexLock lock(mutex_);
    why_.Update(why.ok()
                    ? absl::CancelledError("the job has ended, or has no more use for this process")
                    : why);
  }
  ended_.request_stop();
}

absl::Status Lifetime::WhyEnded() const {
  const MutexLock lock(mutex_);
  return why_;
}

Heartbeat::Heartbeat(const Identity& identity, std::unique_ptr<MasterLink> link)
    : Lifetime(link->id()),
      group_(GroupIn(identity.name)),
      link_(std::move(link)),
      thread_([this] { RunLink(); }) {}

void Heartbeat::RunLink() {
  const std::stop_callback on_end(ended(), [this] { link_->ReportSoon(); });
  End(link_->Run(*this, /*patience=*/absl::ZeroDuration(), /*halt=*/{}));
}

void Heartbeat::Advertise(const std::string& address) {
  const MutexLock lock(address_mutex_);
  address_ = address;
  link_->ReportSoon();
}

void Heartbeat::Describe(pb::Report& report) {
  report.set_leaving(ended().stop_requested());
  if (group_.empty()) {
    report.mutable_worker();
    return;
  }
  const MutexLock lock(address_mutex_);
  report.mutable_server()->set_group(group_);
  report.mutable_server()->set_address(address_);
}

}  // namespace shoal

#include "sdk/client/presence.h"

#include "lib/spec/member_name.h"

namespace shoal {

void Lifeline::End(const absl::Status& why) {
  {
    const std::scoped_lock lock(mutex_);
    why_.Update(why.ok()
                    ? absl::CancelledError("the job has ended, or has no more use for this process")
                    : why);
  }
  ended_.request_stop();
}

absl::Status Lifeline::WhyEnded() const {
  const std::scoped_lock lock(mutex_);
  return why_;
}

Presence::Presence(const Identity& identity, std::unique_ptr<MasterLink> link)
    : Lifeline(link->id()),
      group_(GroupIn(identity.name)),
      link_(std::move(link)),
      thread_([this] { Attend(); }) {}

void Presence::Attend() {
  const std::stop_callback on_end(ended(), [this] { link_->ReportSoon(); });
  End(link_->Run(*this, /*patience=*/absl::ZeroDuration(), /*halt=*/{}));
}

void Presence::Advertise(const std::string& address) {
  const std::scoped_lock lock(address_mutex_);
  address_ = address;
  link_->ReportSoon();
}

void Presence::Describe(pb::Report& report) {
  report.set_leaving(ended().stop_requested());
  if (group_.empty()) {
    report.mutable_worker();
    return;
  }
  const std::scoped_lock lock(address_mutex_);
  report.mutable_server()->set_group(group_);
  report.mutable_server()->set_address(address_);
}

}  // namespace shoal

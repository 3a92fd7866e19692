#include "lib/member/master_link.h"

#include <unistd.h>

#include <algorithm>

#include "lib/base/backoff.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/random.h"
#include "lib/base/status.h"
#include "lib/spec/spec.h"

namespace shoal {
namespace {

// A member gives up on a silent master a little before the master would give up on the member. So
// a ps that is cut off has stopped serving by the time that its partitions go to another.
constexpr double kSilenceInLeases = 0.7;

constexpr Backoff kReconnectBackoff = {.first = absl::Milliseconds(10),
                                       .longest = absl::Milliseconds(200)};

pb::Identity IdentityToReport(const Identity& own, MemberId id) {
  pb::Identity identity;
  identity.set_name(own.name);
  identity.set_uid(own.uid);
  identity.set_instance(id);
  identity.set_pid(getpid());
  return identity;
}

}  // namespace

MasterLink::MasterLink(const Identity& identity)
    : master_(identity.master),
      id_(Unguessable() | 1),
      client_(RpcClient::Create(kAttendMethod, identity.token)),
      link_state_(IdentityToReport(identity, id_)),
      metrics_(identity.token),
      last_heard_(Now()) {}

void MasterLink::ReportWithin(absl::Duration delay) {
  const MutexLock lock(mutex_);
  next_report_ = std::min(next_report_, Now() + delay);
  client_->Wake();
}

absl::Status MasterLink::Run(Member& member, absl::Duration patience, const std::stop_token& halt) {
  const std::stop_callback on_halt(halt, [this] { client_->Wake(); });
  int failures = 0;
  while (Now() - stranded_since_ < patience) {
    if (halt.stop_requested()) return absl::OkStatus();
    const absl::Time next_report = ReportIfDue(member);
    const absl::Time too_quiet = last_heard_ + kSilenceInLeases * lease_;
    const RpcClient::Event event = client_->Next(std::min(next_report, too_quiet));
    switch (event.kind) {
      case RpcClient::Event::Kind::kMessage: {
        SHOAL_ASSIGN_OR_RETURN(const bool stays, TakeOrders(member));
        if (!stays) return absl::OkStatus();
        failures = 0;
        break;
      }
      case RpcClient::Event::Kind::kEnded:
        if (absl::IsUnauthenticated(event.status) || absl::IsInvalidArgument(event.status)) {
          return Within("the master refused", event.status);
        }
        LoseTouch(member);
        ReportWithin(kReconnectBackoff.DelayAfter(++failures));
        break;
      case RpcClient::Event::Kind::kWoken:
      case RpcClient::Event::Kind::kTimeout:
        if (Now() < too_quiet) break;
        LoseTouch(member);
        ReportSoon();
        break;
    }
  }
  if (patience > absl::ZeroDuration()) LogWarning("leaving without word from the master");
  return absl::OkStatus();
}

absl::Time MasterLink::ReportIfDue(Member& member) {
  const absl::Time next = Now() + HeartbeatFor(lease_);
  {
    const MutexLock lock(mutex_);
    if (Now() < next_report_) return next_report_;
    next_report_ = next;
  }
  pb::Report report = link_state_.NextReport();
  member.Describe(report);
  report.set_metrics_address(metrics_.address());
  client_->Send(master_, report, orders_);
  if (report.leaving() && !in_touch_) stranded_since_ = std::min(stranded_since_, Now());
  metrics_.OnReport(std::move(report));
  return next;
}

absl::StatusOr<bool> MasterLink::TakeOrders(Member& member) {
  switch (link_state_.Receive(orders_)) {
    case LinkState::Verdict::kIgnore: return true;
    case LinkState::Verdict::kForeign: LogInfo("another job has replaced this one"); return false;
    case LinkState::Verdict::kObey: break;
  }
  if (orders_.dismissed()) return false;
  if (orders_.has_setup()) {
    lease_ = LeaseOf(orders_.setup().spec());
    metrics_.OnSetup(orders_.setup());
    SHOAL_RETURN_IF_ERROR(member.Configure(orders_.job_id(), orders_.setup()));
    ReportSoon();
  }
  last_heard_ = Now();
  in_touch_ = true;
  stranded_since_ = absl::InfiniteFuture();
  member.Obey(orders_);
  return true;
}

void MasterLink::LoseTouch(Member& member) {
  client_->Drop(master_);
  last_heard_ = Now();
  in_touch_ = false;
  member.OnOutOfTouch();
}

}  // namespace shoal

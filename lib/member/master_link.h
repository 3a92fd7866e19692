#pragma once

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "lib/base/ids.h"
#include "lib/base/mutex.h"
#include "lib/base/process.h"
#include "lib/member/link_state.h"
#include "lib/member/member_metrics.h"
#include "lib/net/rpc.h"
#include "proto/control.pb.h"
#include "shoal/identity.h"

namespace shoal {

// Keeps a worker or a ps in touch with the master, and with the masters that replace it.
class MasterLink {
 public:
  // Called on the thread that runs the link.
  class Member {
   public:
    virtual ~Member() = default;
    // An error ends the link: this process cannot take part.
    virtual absl::Status Configure(uint64_t job_id, const pb::Setup& setup) = 0;
    virtual void Obey(const pb::Orders& orders) = 0;
    virtual void Describe(pb::Report& report) = 0;
    // Until the next Obey(), the master may think that this member is lost.
    virtual void OnOutOfTouch() {}
  };

  explicit MasterLink(const Identity& identity);

  // Returns once the member is dismissed, or has said that it is leaving and found no master for
  // `patience`, or at once on `halt`.
  absl::Status Run(Member& member, absl::Duration patience, const std::stop_token& halt);

  MemberId id() const { return id_; }

  // These bring the next report forward. From any thread.
  void ReportSoon() { ReportWithin(absl::ZeroDuration()); }
  void ReportWithin(absl::Duration delay);

 private:
  // Returns when the next is due.
  absl::Time ReportIfDue(Member& member);
  // Whether the member is to stay.
  absl::StatusOr<bool> TakeOrders(Member& member);
  void LoseTouch(Member& member);

  const std::string master_;
  const MemberId id_;
  const std::unique_ptr<RpcClient> client_;
  LinkState link_state_;
  MemberMetrics metrics_;
  pb::Orders orders_;
  absl::Duration lease_ = absl::Seconds(10);
  absl::Time last_heard_;  // When orders last came, or the stream was last given up.
  bool in_touch_ = false;
  // Since when the member has wanted to leave and has had no master to tell.
  absl::Time stranded_since_ = absl::InfiniteFuture();

  Mutex mutex_;
  absl::Time next_report_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace shoal

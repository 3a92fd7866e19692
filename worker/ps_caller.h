#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "lib/net/rpc.h"
#include "lib/spec/spec.h"
#include "worker/exchange.h"

namespace shoal {

// How long a ps may take over a call. By then the master has given up on one that is silent.
inline absl::Duration PsTimeoutOf(const pb::JobSpec& spec) {
  return LeaseOf(spec) + absl::Seconds(5);
}

// Carries one thread's calls to the ps, all at once.
class PsCaller {
 public:
  using StillWanted = std::function<bool(const std::string& address)>;

  // `client` is for kExchangeMethod.
  explicit PsCaller(std::unique_ptr<RpcClient> client) : client_(std::move(client)) {}

  // OK once every call has its reply. Otherwise each may or may not have been carried out.
  absl::Status Call(std::span<PsCall> calls, absl::Time deadline, const StillWanted& still_wanted);

  // Has Call() ask `still_wanted` of the calls that it waits for. From any thread.
  void Reconsider() { client_->Wake(); }

 private:
  const std::unique_ptr<RpcClient> client_;
};

}  // namespace shoal

#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "worker/exchange.h"
#include "lib/net/rpc.h"

namespace shoal {

// Carries one thread's calls to the ps, all at once.
class PsCaller {
 public:
  using StillWanted = std::function<bool(const std::string& address)>;

  explicit PsCaller(const std::string& token)
      : client_(RpcClient::Create(kExchangeMethod, token)) {}

  // OK once every call has its reply. Otherwise each may or may not have been carried out.
  // The requests lose their pushes.
  absl::Status Call(std::span<PsCall> calls, absl::Duration timeout,
                    const StillWanted& still_wanted);

  // Has Call() ask `still_wanted` of the calls that it waits for. From any thread.
  void Reconsider() { client_->Wake(); }

 private:
  const std::unique_ptr<RpcClient> client_;
};

}  // namespace shoal

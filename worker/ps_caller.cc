#include "worker/ps_caller.h"

#include <algorithm>
#include <set>

#include "lib/base/status.h"

namespace shoal {

absl::Status PsCaller::Call(std::span<PsCall> calls, absl::Time deadline,
                            const StillWanted& still_wanted) {
  std::set<std::string> awaited;
  for (PsCall& call : calls) {
    client_->SendWith(call.address, call.request, call.gradients, call.reply);
    awaited.insert(call.address);
  }
  absl::Status status;
  while (status.ok() && !awaited.empty()) {
    RpcClient::Event event = client_->Next(deadline);
    switch (event.kind) {
      case RpcClient::Event::Kind::kMessage:
        if (awaited.erase(event.address) > 0)
          std::ranges::find(calls, event.address, &PsCall::address)->weights =
              std::move(event.attachment);
        break;
      case RpcClient::Event::Kind::kEnded:
        if (awaited.contains(event.address)) status = event.status;
        break;
      case RpcClient::Event::Kind::kWoken:
        if (!std::ranges::all_of(awaited, still_wanted)) status = absl::CancelledError();
        break;
      case RpcClient::Event::Kind::kTimeout:
        status = Error(absl::StatusCode::kDeadlineExceeded, "%s: no reply", *awaited.begin());
        break;
    }
  }
  // A late reply would be taken for that of the next request.
  for (const std::string& address : awaited) client_->Drop(address);
  return status;
}

}  // namespace shoal

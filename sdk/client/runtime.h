#pragma once

#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/time/time.h"
#include "lib/net/rpc.h"

namespace shoal {

// All that a program's side of the protocol takes from outside: time, waiting, chance and streams.
// The simulator supplies its own, and so runs that side unchanged. Thread-safe.
class Runtime {
 public:
  // The real clock, and gRPC.
  static Runtime& System();

  virtual ~Runtime() = default;

  virtual absl::Time Now() = 0;
  // Returns early once `stop` is requested.
  virtual void Pause(absl::Duration duration, const std::stop_token& stop) = 0;
  // Never 0, and as good as never the same twice.
  virtual uint64_t NewId() = 0;
  virtual std::unique_ptr<RpcClient> NewClient(const char* method, const std::string& token) = 0;
  virtual absl::StatusOr<std::unique_ptr<RpcServer>> StartServer(RpcServer::Options options) = 0;
};

}  // namespace shoal

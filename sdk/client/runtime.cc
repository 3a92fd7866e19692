#include "sdk/client/runtime.h"

#include "lib/base/clock.h"
#include "lib/base/random.h"

namespace shoal {
namespace {

class SystemRuntime final : public Runtime {
 public:
  absl::Time Now() override { return shoal::Now(); }

  void Pause(absl::Duration duration, const std::stop_token& stop) override {
    shoal::Pause(duration, stop);
  }

  uint64_t NewId() override { return Unguessable() | 1; }

  std::unique_ptr<RpcClient> NewClient(const char* method, const std::string& token) override {
    return RpcClient::Create(method, token);
  }

  absl::StatusOr<std::unique_ptr<RpcServer>> StartServer(RpcServer::Options options) override {
    return RpcServer::Start(std::move(options));
  }
};

}  // namespace

Runtime& Runtime::System() {
  static Runtime& system = *new SystemRuntime;  // A program's threads may outlast main().
  return system;
}

}  // namespace shoal

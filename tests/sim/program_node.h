#pragma once

#include <memory>
#include <optional>
#include <string>

#include "sdk/client/lifetime.h"
#include "shoal/model_server.h"
#include "tests/sim/cluster.h"
#include "tests/sim/fiber.h"

namespace shoal::sim {

// A worker or a model server of a program's job. The program runs on a fiber, with the shipped
// Client, whose Runtime is the simulated world.
//
// A worker whose program returns OK has completed, and one that returns CANCELLED is replaced. Any
// other error is a broken promise.
class ProgramNode final : public MemberNode, public Runtime {
 public:
  ProgramNode(Cluster& cluster, Role node_role, Program program);

  void Start() override;
  void OnSigterm() override;
  void Unwind() override;

  // For the program.
  absl::StatusOr<Client> Connect();
  absl::Status Serve(const ModelServer& server);
  void Sleep(absl::Duration duration) { Pause(duration, lifetime_->ended()); }

  absl::Time Now() override { return world_.now(); }
  void Pause(absl::Duration duration, const std::stop_token& stop) override;
  uint64_t NewId() override { return world_.Bits() | 1; }
  std::unique_ptr<RpcClient> NewClient(const char* method, const std::string& token) override;
  absl::StatusOr<std::unique_ptr<RpcServer>> StartServer(RpcServer::Options options) override;

 private:
  class Request;
  class Streams;
  class Server;

  void Configure(uint64_t /*job_id*/, const pb::Setup& /*setup*/) override {}
  void Obey(const pb::Orders& /*orders*/) override {}
  void Describe(pb::Report& report) override;

  Identity identity() const { return {.name = name, .master = kMasterAddress}; }

  // Blocks the program until `deadline` or Wake(). False, at once, if there is no time left to
  // wait.
  bool Wait(absl::Time deadline);
  void Wake(absl::Duration after = absl::ZeroDuration());
  void OnProgramEnded();

  const Program program_;
  std::shared_ptr<Lifetime> lifetime_;
  std::optional<Fiber> fiber_;
  absl::Status result_;
  int waits_ = 0;                         // Counts them. The timer of an earlier one is ignored.
  RpcServer::HandlerFactory serve_pass_;  // While it is a model server that listens.
  std::string address_;
};

}  // namespace shoal::sim

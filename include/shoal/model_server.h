// A part of a model that runs in processes of its own, which spec.modelServers starts. Its weights
// are variables, so any server of a group can answer for any id, and one that dies loses nothing.
#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "shoal/client.h"

namespace shoal {

// Called on one thread, in the scope that has its group's name.
class SubModel {
 public:
  virtual ~SubModel() = default;

  // Declares its variables: at first, and after each restore.
  virtual absl::Status Declare(Client& client) = 0;

  // A row for each id.
  virtual absl::StatusOr<Tensor> Forward(Client& client, const std::vector<int64_t>& ids) = 0;

  // The gradients of its variables, given those of the rows. The server applies them at once, and
  // only once for a worker's call, even if that is retried with another server. The version stays.
  virtual absl::StatusOr<Gradients> Backward(Client& client, const std::vector<int64_t>& ids,
                                             const Tensor& row_gradients) = 0;
};

// With a window, a server gathers that many requests, or what comes within `wait`, and merges their
// equal ids: forward computes each once, and backward sums its gradients.
struct Batching {
  int window = 0;
  std::chrono::milliseconds wait = std::chrono::milliseconds(10);
};

struct ModelServer {
  std::string name;  // As in spec.modelServers.
  std::shared_ptr<SubModel> model;
  Optimizer optimizer = {};
  Batching forward = {};
  Batching backward = {};
};

// Runs the one of `servers` that this process was started for, until the job ends or `leave`.
absl::Status Serve(const Identity& identity, std::span<const ModelServer> servers,
                   std::stop_token leave = {});

// The same as a main(), to be called before any thread starts. Returns the exit status.
int RunModelServer(const std::vector<ModelServer>& servers);

// A worker's side. Equal ids go to the same server, and a call waits for one that is being
// replaced.
class RemoteModel {
 public:
  // `client` must outlive it.
  static absl::StatusOr<RemoteModel> Open(Client& client, const std::string& name);
  RemoteModel(RemoteModel&&) noexcept;
  ~RemoteModel();

  // 1 + its place in spec.modelServers. The ps are group 0.
  int group_number() const;

  absl::StatusOr<Tensor> Forward(const std::vector<int64_t>& ids);
  // Each server's share of the ids is a write of its own. So if the sub-model refuses one share, or
  // this worker dies meanwhile, the others may count.
  absl::Status Backward(const std::vector<int64_t>& ids, const Tensor& row_gradients);

 private:
  class Impl;
  explicit RemoteModel(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace shoal

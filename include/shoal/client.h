// A program's line to its job.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "shoal/gradients.h"
#include "shoal/identity.h"
#include "shoal/variable.h"

namespace shoal {

// Rows that stand for the dense tensor in which those with the same index add up.
struct SparseTensor {
  Tensor rows;
  std::vector<int64_t> indices;
  Shape dense_shape;
};

// For one thread at a time; Fork() gives another thread its own. A call waits out moves of
// partitions and absences of the master. status.h lists the errors.
class Client {
 public:
  // The job's spec.model.type must be custom.
  static absl::StatusOr<Client> Connect(
      const Identity& identity, std::chrono::milliseconds patience = std::chrono::minutes(10));
  explicit Client(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}
  Client(Client&&) = default;
  Client& operator=(Client&&) = default;

  absl::StatusOr<Client> Fork() const;

  // After a restore. Variables that the checkpoint lacks are registered and initialized again, as
  // this client had done. What gradients() held is dropped.
  absl::Status Reconnect();

  // Finishes, and waits until a checkpoint has every write of this client. Without it, a restore
  // could undo them after the program has gone. ABORTED if one already has.
  absl::Status Close();

  // From 0, and the same for a worker's replacement. Negative in a model server.
  int worker_index() const;
  // These three are as of the last call that reached the master, which any write or wait does.
  int workers() const;
  int finished_workers() const;
  int64_t version() const;  // The steps that reported gradients have made.
  absl::Status Refresh();

  const std::string& output() const;  // The job's.

  // Variables

  // A name that is taken is the same variable, and must have the same kind, type and row shape.
  // Declare() registers and initializes.
  absl::StatusOr<Variable> Register(VariableSpec spec);
  absl::StatusOr<Variable> Declare(VariableSpec spec);
  // One that anyone has registered.
  absl::StatusOr<Variable> Find(const std::string& name);
  // Those that this client has registered, in order.
  std::vector<Variable> variables() const;

  // Several pulls in one call to each ps.
  struct Rows {
    std::string variable;
    std::optional<Ids> ids = {};  // Absent for all.
  };
  struct Pulled {
    std::vector<Tensor> values;
    int64_t version;  // None of them is older.
  };
  absl::StatusOr<Pulled> Pull(std::span<const Rows> wanted);

  // Several sparse assigns or adds as one write, in order. The three lists go side by side.
  absl::Status Assign(std::span<const Variable> variables, std::span<const Ids> ids,
                      std::span<const Tensor> rows);
  absl::Status Add(std::span<const Variable> variables, std::span<const Ids> ids,
                   std::span<const Tensor> rows);

  // Gradients

  // In async mode each report is a step. In sync mode one of an earlier version is not accepted,
  // and each batchesPerStep accepted ones make a step: dense gradients are averaged, and rows
  // summed or averaged as sparseReduction says. A version from the future is an error.
  struct Verdict {
    bool accepted;
    int64_t version;
  };
  absl::StatusOr<Verdict> Report(const Gradients& gradients, const Optimizer& optimizer,
                                 int64_t version);

  // Scopes: see ModelScope

  const std::string& scope() const;
  // Those registered in this scope or the root.
  std::vector<Variable> TrainableVariables() const;
  // This scope's. ReportScope() empties them, and reports those of its trainable variables.
  Gradients& gradients();
  absl::StatusOr<Verdict> ReportScope(const Optimizer& optimizer, int64_t version);

  // Checkpoints

  // Saves all variables, with their slots. The newest 5 names are kept, beside the job's own
  // checkpoints. "" stands for version-N.
  absl::Status Save(const std::string& name = "");
  // Takes the whole job back, and reconnects. "" is the newest that Save() made, if there is one.
  absl::Status Restore(const std::string& name = "");

  // Keeping step. None of these waits for a worker that has finished, left or died.

  // Counts a step, and waits while this worker is more than `staleness` ahead of the slowest.
  absl::Status EnterStep(int64_t staleness);

  // A round has a ticket for each worker, though one worker may take several in turn. Its reports
  // are averaged into one step when the last ticket is back. A job uses either rounds or
  // EnterStep().
  absl::Status EnterRound();
  absl::Status LeaveRound();

  // A worker that has come late joins the others if they wait at this barrier, and passes if they
  // turn up elsewhere.
  absl::Status Barrier(const std::string& name = "");

  // A barrier that sums, in the order of the workers. Sparse rows are put end to end, unmerged. A
  // latecomer that passes gets its own tensors back.
  absl::StatusOr<std::vector<Tensor>> AllReduce(const std::vector<Tensor>& tensors,
                                                const std::string& name = "");
  absl::StatusOr<std::vector<SparseTensor>> AllReduce(const std::vector<SparseTensor>& tensors,
                                                      const std::string& name = "");

  // Nobody waits for this worker any more. Repeating it is harmless.
  absl::Status Finish();
  // Until WorkersToFinish() have finished, or no other is at work.
  absl::Status AwaitFinished(int percent);

  // For Shoal's own use.
  Connection& connection() const { return *connection_; }

 private:
  std::shared_ptr<Connection> connection_;
};

constexpr int WorkersToFinish(int percent, int workers) { return (percent * workers + 99) / 100; }

// While it lives, variables are registered in the named scope, and gradients are gathered there. It
// is no prefix: one name in two scopes is one variable, which is how models share weights.
class ModelScope {
 public:
  ModelScope(Client& client, std::string name);
  ~ModelScope();
  ModelScope(const ModelScope&) = delete;
  ModelScope& operator=(const ModelScope&) = delete;

 private:
  Connection& connection_;
  std::string outer_;
};

struct RetryOptions {
  int attempts = 6;
  std::chrono::milliseconds pause = std::chrono::milliseconds(0);
};

// Runs `operation` until it ends otherwise than with NeedsReconnect(), reconnecting in between.
// After a restore it starts over, so each of its writes may or may not be in the checkpoint
// already.
absl::Status Retry(Client& client, const std::function<absl::Status()>& operation,
                   const RetryOptions& options = {});

// A worker's main(), in a job without spec.data: connects, runs `program`, and closes. After a
// restore it reconnects and runs `program` again. Returns the exit status.
int RunProgram(const std::function<absl::Status(Client&)>& program);

}  // namespace shoal

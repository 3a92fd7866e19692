// A job's master and ps as threads of this process, over gRPC on loopback, for testing a program.
#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include "shoal/client.h"

namespace shoal {

// It starts no workers: the test plays them, each with a Connect() or an identity. Other threads
// may kill and add while one waits in Finish().
class TestCluster {
 public:
  struct Options {
    int workers = 1;
    int ps = 1;
    // More of the manifest's `spec`, as YAML, such as "training: {mode: sync}". The model is custom
    // unless it says otherwise, and without an output there is a temporary one.
    std::string spec = {};
  };

  static absl::StatusOr<std::unique_ptr<TestCluster>> Start(const Options& options);
  virtual ~TestCluster() = default;

  virtual const std::string& output() const = 0;

  virtual Identity Worker(int index) const = 0;
  virtual Identity Server(const std::string& group, int index) const = 0;
  absl::StatusOr<Client> Connect(int index = 0) const { return Client::Connect(Worker(index)); }

  // Each loses all that it holds, and another takes its place.
  virtual void KillPs(int index) = 0;
  virtual void KillMaster() = 0;

  // Partitions move to it while the job goes on.
  virtual void AddPs() = 0;

  // Waits until the job has ended and its model is saved, and returns its status as JSON. A job
  // without data ends now. An error if the job has failed, and CANCELLED on `give_up`.
  virtual absl::StatusOr<std::string> Finish(const std::stop_token& give_up = {}) = 0;
};

}  // namespace shoal

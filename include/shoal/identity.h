#pragma once

#include <string>

#include "shoal/status.h"

namespace shoal {

// Who a process is, and how it finds its job.
struct Identity {
  // As `shoal run` and the operator give it to worker.command and to model servers.
  static absl::StatusOr<Identity> FromEnvironment();

  std::string name;    // Such as worker-0, or server-GROUP-0.
  std::string master;  // HOST:PORT
  std::string token;
  std::string uid;                 // Tells it from others of its name.
  int threads = 0;                 // What it may keep busy. 0 leaves that to Shoal.
  std::string host = "127.0.0.1";  // Where others can reach it.
};

}  // namespace shoal

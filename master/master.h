#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "lib/base/process.h"
#include "lib/net/address.h"
#include "proto/spec.pb.h"

namespace shoal {

struct MasterOptions {
  pb::Job job;
  std::string token;
  Address rest;
  Address rpc;
  int restarts = 0;  // How many masters this run of the job has had before.
  bool logs_failure = true;
  std::function<void()> on_end_written = [] {};  // The output has all that it is going to get.
};

// The master process. OK once the job has ended, however it did, or once it is stopped.
absl::Status RunMaster(const MasterOptions& options, const Stops& stops);

}  // namespace shoal

#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "lib/net/rpc.h"

// A transport between the processes of one user on one machine, for a protocol in which each
// request gets one reply before the next is sent. Messages lie in shared memory. A Unix socket says
// when one is ready, and ends the stream when either process dies, just as a TCP connection would.
namespace shoal {

// Serves the same methods beside a gRPC server that listens at `options.address`. Its name is made
// from that address, and is visible only within its network namespace, as loopback is.
absl::StatusOr<std::unique_ptr<RpcServer>> StartSharedMemoryServer(RpcServer::Options options);

// Uses shared memory with each server that offers it. All others are left to `network`. So is the
// next stream to one whose stream has failed, since gRPC can tell why and may well work all the
// same.
std::unique_ptr<RpcClient> PreferSharedMemory(const std::string& method, const std::string& token,
                                              std::unique_ptr<RpcClient> network);

}  // namespace shoal

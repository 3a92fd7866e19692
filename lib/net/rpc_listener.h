#pragma once

#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "lib/base/mutex.h"
#include "lib/net/address.h"

namespace shoal::rpc {

// Accepts a port's connections for gRPC, and never reads or writes them. A connection is *pending*
// until one of its calls has shown the token. The listener limits how many are pending, for how
// long, and how many bytes they may send, by resetting connections. Thread-safe.
//
// gRPC 1.51 has no settings that would do this. It takes any number of connections, and stops
// listening for good once it runs out of descriptors. It buffers a header of any length before it
// measures it, and limits calls only for a client that acknowledges the limit. Its memory quota is
// one for all callers, and cancels calls at random, so a flood would end the members' calls too.
class Listener {
 public:
  struct Options {
    Address address;
    bool tls = false;
    // Takes over a new connection, on a thread of the listener's.
    std::function<void(Descriptor socket)> on_connection;
  };

  static absl::StatusOr<std::unique_ptr<Listener>> Start(Options options);

  Listener(ReservedPort port, Options options);
  ~Listener() { Stop(); }

  const Address& address() const { return port_.address(); }

  // No connection is handed over after this. For one thread only.
  void Stop();

  // Lifts the limits from a connection. `peer` is gRPC's name for its other end.
  void MarkAuthenticated(const std::string& peer);

 private:
  struct Pending {
    Descriptor socket;  // A duplicate of the one that gRPC has.
    std::string peer;
    absl::Time accepted;
    int64_t bytes = 0;  // What it took of the budget at the last check.
  };
  using Position = std::list<Pending>::iterator;

  void AcceptUntil(const std::stop_token& stop);
  void EnforceLimitsUntil(const std::stop_token& stop);
  void EnforceLimits() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasRoom();
  // Returns false if there was no connection or no descriptor for it.
  bool Accept();
  void Reset(Position connection) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // How many bytes the pending connections may have sent, all together.
  int64_t ByteBudget() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const ReservedPort port_;
  const Options options_;

  Mutex mutex_;
  std::list<Pending> pending_ ABSL_GUARDED_BY(mutex_);  // The oldest is first.
  absl::Time budget_full_at_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  ConditionVariable added_;

  // These are two, because gRPC may go on reading a connection on the thread that hands it over.
  std::jthread enforcing_thread_;
  std::jthread accepting_thread_;
};

}  // namespace shoal::rpc

#pragma once

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "lib/net/address.h"

namespace shoal::rpc {

// Takes a port's connections, and bounds the number, time and memory of those that have not shown
// the token. gRPC cannot: it has one set of limits for all callers, and buffers a header of any
// length before it measures it.
//
// A plain connection reaches gRPC only with the token. A TLS connection goes there for its
// handshake, and is cut off unless Vouch() follows.
class Door {
 public:
  struct Options {
    Address address;
    std::string token;
    bool tls = false;
    // Gets a connection, and what has been read from it. On the door's thread.
    std::function<void(Descriptor socket, const std::string& received)> let_in;
  };

  static absl::StatusOr<std::unique_ptr<Door>> Open(Options options);

  Door(ReservedPort port, Descriptor bell, Options options);
  ~Door() { Close(); }

  const Address& address() const { return port_.address(); }

  // Nobody is let in after this.
  void Close();

  // The connection from `peer`, as gRPC names it, has shown the token. From any thread.
  void Vouch(const std::string& peer);

 private:
  struct Stranger {
    Descriptor socket;
    std::string peer;
    absl::Time arrived;
    std::string received;
    bool is_heard = true;  // Until it is refused, or in gRPC's hands.
  };

  void Keep(const std::stop_token& stop);
  void ForgetVouched();
  absl::Time RoomAt() const;
  void Accept();
  void TurnAwayOldest();
  // Returns whether it is still a stranger.
  bool Hear(Stranger& stranger) const;

  const ReservedPort port_;
  const Descriptor bell_;  // Wakes the thread.
  const Options options_;
  std::list<Stranger> strangers_;  // The oldest first.
  absl::Time rest_until_ = absl::InfinitePast();

  std::mutex mutex_;
  std::vector<std::string> vouched_;

  std::jthread thread_;
};

}  // namespace shoal::rpc

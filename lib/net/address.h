#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "lib/io/descriptor.h"

namespace shoal {

struct Address {
  // Reads HOST:PORT, where HOST is `localhost`, an IPv4 address, or an IPv6 address in brackets.
  // Without a HOST it stands for all of this machine's addresses, of both families.
  static absl::StatusOr<Address> Parse(const std::string& text);

  std::string ToString() const;
  bool IsLoopback() const;

  std::string host = "127.0.0.1";
  int port = 0;  // 0 lets the system choose.
};

// Keeps a port free for a server and for the servers that replace it.
class ReservedPort {
 public:
  static absl::StatusOr<ReservedPort> Reserve(const Address& wanted);

  const Address& address() const { return address_; }
  int descriptor() const { return socket_.get(); }

 private:
  ReservedPort(Descriptor socket, Address address)
      : socket_(std::move(socket)), address_(std::move(address)) {}

  Descriptor socket_;
  Address address_;
};

}  // namespace shoal

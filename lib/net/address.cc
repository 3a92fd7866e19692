#include "lib/net/address.h"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <optional>

#include "absl/strings/numbers.h"
#include "lib/base/status.h"
#include "lib/base/text.h"

namespace shoal {
namespace {

// The port sits in the same place in both families.
union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

std::optional<SocketAddress> ToSocketAddress(const Address& address) {
  SocketAddress out{.v6 = {}};
  if (inet_pton(AF_INET, address.host.c_str(), &out.v4.sin_addr) == 1) {
    out.any.sa_family = AF_INET;
  } else if (inet_pton(AF_INET6, address.host.c_str(), &out.v6.sin6_addr) == 1) {
    out.any.sa_family = AF_INET6;
  } else {
    return std::nullopt;
  }
  out.v4.sin_port = htons(address.port);
  return out;
}

bool HasIpv6() { return Descriptor(socket(AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0)).valid(); }

}  // namespace

absl::StatusOr<Address> Address::Parse(const std::string& text) {
  const size_t colon = text.rfind(':');
  Address address{.host = text.substr(0, colon)};
  if (colon == 0) address.host = HasIpv6() ? "::" : "0.0.0.0";
  if (address.host == "localhost") address.host = "127.0.0.1";
  if (address.host.starts_with('[') && address.host.ends_with(']')) {
    address.host = address.host.substr(1, address.host.size() - 2);
  }
  if (colon == std::string::npos || !absl::SimpleAtoi(text.substr(colon + 1), &address.port) ||
      address.port < 0 || address.port > UINT16_MAX || !ToSocketAddress(address)) {
    return Invalid("%s is not an IP address and a port, such as 127.0.0.1:8080", Quoted(text));
  }
  return address;
}

std::string Address::ToString() const {
  return host.find(':') == std::string::npos ? absl::StrFormat("%s:%d", host, port)
                                             : absl::StrFormat("[%s]:%d", host, port);
}

bool Address::IsLoopback() const { return host.starts_with("127.") || host == "::1"; }

absl::StatusOr<ReservedPort> ReservedPort::Reserve(const Address& wanted) {
  std::optional<SocketAddress> name = ToSocketAddress(wanted);
  if (!name) return Invalid("%s is not an IP address", Quoted(wanted.host));
  // A socket that is bound but never listens keeps the system from handing its port out, while
  // SO_REUSEADDR still lets one server listen there.
  Descriptor holder(socket(name->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  socklen_t size = sizeof *name;
  if (!holder.valid() || setsockopt(holder.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(holder.get(), &name->any, size) != 0 ||
      getsockname(holder.get(), &name->any, &size) != 0) {
    return SystemError("listen on " + wanted.ToString());
  }
  return ReservedPort(std::move(holder), {.host = wanted.host, .port = ntohs(name->v4.sin_port)});
}

}  // namespace shoal

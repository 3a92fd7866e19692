#include "lib/net/rpc_listener.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <tuple>
#include <vector>

#include "absl/strings/str_replace.h"
#include "lib/base/clock.h"
#include "lib/base/status.h"

namespace shoal::rpc {
namespace {

constexpr size_t kMostPending = 128;
constexpr absl::Duration kLongestPending = absl::Seconds(10);

// Ten bytes can open a call, which costs gRPC about 12 KB of memory and time on the threads that
// serve the members. So all pending connections share one budget of bytes. What a connection has
// sent comes back at once if it shows the token, and otherwise only over time.
constexpr int64_t kFullBudget = 128 << 10;
constexpr absl::Duration kTimeToRefill = absl::Seconds(2);
// A connection that sends nothing costs gRPC some time too.
constexpr int64_t kBytesPerConnection = 128;
// These bytes are free, since a handshake opens no call and a large job makes many at once.
constexpr int64_t kTlsHandshakeBytes = 8 << 10;

// No connection is reset sooner to make room. Otherwise the members of a large job, which all
// connect at once, could push each other out for ever.
constexpr absl::Duration kShortestPending = absl::Seconds(1);
// A member shows its token within this. In its first second, a connection that has sent no more is
// not reset for what others have spent of the budget.
constexpr int64_t kBytesToShowToken = 1 << 10;

constexpr absl::Duration kCheckInterval = absl::Milliseconds(10);

// HOST:PORT, with no brackets or scope, and an IPv4 address as itself.
std::string NameOf(const sockaddr_storage& peer, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(reinterpret_cast<const sockaddr*>(&peer), size, host.data(), host.size(), port.data(),
              port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  std::ranges::replace(host, '%', '\0');
  const std::string name = absl::StrFormat("%s:%s", host.data(), port.data());
  constexpr std::string_view kMapped = "::ffff:";
  return name.starts_with(kMapped) ? name.substr(kMapped.size()) : name;
}

constexpr int kEstablished = 1;  // The kernel's headers do not export TCP_ESTABLISHED.

tcp_info InfoOf(const Descriptor& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
  return info;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Start(Options options) {
  SHOAL_ASSIGN_OR_RETURN(ReservedPort port, ReservedPort::Reserve(options.address));
  if (fcntl(port.descriptor(), F_SETFL, O_NONBLOCK) != 0 ||
      listen(port.descriptor(), SOMAXCONN) != 0) {
    return SystemError("listen on " + options.address.ToString());
  }
  return std::make_unique<Listener>(std::move(port), std::move(options));
}

Listener::Listener(ReservedPort port, Options options)
    : port_(std::move(port)),
      options_(std::move(options)),
      enforcing_thread_(std::bind_front(&Listener::EnforceLimitsUntil, this)),
      accepting_thread_(std::bind_front(&Listener::AcceptUntil, this)) {}

void Listener::Stop() {
  if (!accepting_thread_.request_stop()) return;
  shutdown(port_.descriptor(), SHUT_RDWR);  // This wakes the thread.
  accepting_thread_.join();
  const MutexLock lock(mutex_);
  while (!pending_.empty()) Reset(pending_.begin());
}

void Listener::MarkAuthenticated(const std::string& peer) {
  // gRPC writes ipv4:10.0.0.1:80 or ipv6:%5B::1%5D:80, with any scope before the %5D.
  std::string name = absl::StrReplaceAll(peer, {{"ipv4:", ""}, {"ipv6:%5B", ""}});
  if (const size_t host_end = name.find('%'); host_end != std::string::npos)
    name.erase(host_end, name.rfind(':') - host_end);
  const MutexLock lock(mutex_);
  pending_.remove_if([&](const Pending& connection) { return connection.peer == name; });
}

void Listener::AcceptUntil(const std::stop_token& stop) {
  pollfd port{.fd = port_.descriptor(), .events = POLLIN};
  while (!stop.stop_requested()) {
    poll(&port, 1, /*timeout=*/-1);
    if (!HasRoom() || !Accept()) Pause(kCheckInterval, stop);  // The port is still ready.
  }
}

void Listener::EnforceLimitsUntil(const std::stop_token& stop) {
  const auto any_pending = [this] {
    mutex_.AssertHeld();
    return !pending_.empty();
  };
  while (Pause(kCheckInterval, stop)) {
    const MutexLock lock(mutex_);
    if (added_.wait(mutex_, stop, any_pending)) EnforceLimits();
  }
}

void Listener::EnforceLimits() {
  const int64_t free_bytes = options_.tls ? kTlsHandshakeBytes : 0;
  int64_t total_bytes = 0;
  std::vector<Position> may_be_reset;
  for (auto next = pending_.begin(); next != pending_.end();) {
    const Position connection = next++;
    const tcp_info info = InfoOf(connection->socket);
    const auto received = static_cast<int64_t>(info.tcpi_bytes_received);
    connection->bytes = kBytesPerConnection + std::max<int64_t>(received - free_bytes, 0);
    if (info.tcpi_state != kEstablished || Now() >= connection->accepted + kLongestPending) {
      Reset(connection);
      continue;
    }
    total_bytes += connection->bytes;
    if (connection->bytes > kBytesToShowToken || Now() >= connection->accepted + kShortestPending)
      may_be_reset.push_back(connection);
  }
  std::ranges::sort(may_be_reset, std::greater(), &Pending::bytes);
  const int64_t budget = ByteBudget();
  for (const Position& connection : may_be_reset) {
    if (total_bytes <= budget) break;
    total_bytes -= connection->bytes;
    Reset(connection);
  }
}

bool Listener::HasRoom() {
  const MutexLock lock(mutex_);
  if (ByteBudget() < kFullBudget / 2) return false;  // A member would only be reset.
  return pending_.size() < kMostPending || Now() >= pending_.front().accepted + kShortestPending;
}

bool Listener::Accept() {
  sockaddr_storage peer{};
  socklen_t size = sizeof peer;
  Descriptor socket(accept4(port_.descriptor(), reinterpret_cast<sockaddr*>(&peer), &size,
                            SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!socket.valid()) return false;
  // Members that gave up waiting must not use up the budget for their next try.
  if (InfoOf(socket).tcpi_state != kEstablished) return true;
  Descriptor duplicate(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0));
  if (!duplicate.valid()) return false;
  const int on = 1;
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  {
    const MutexLock lock(mutex_);
    if (pending_.size() == kMostPending) Reset(pending_.begin());
    pending_.push_back(
        {.socket = std::move(duplicate), .peer = NameOf(peer, size), .accepted = Now()});
    added_.notify_one();
  }
  options_.on_connection(std::move(socket));
  return true;
}

void Listener::Reset(Position connection) {
  // Unlike shutdown(), this also drops what has arrived and gRPC has yet to read. See connect(2).
  const sockaddr nowhere{.sa_family = AF_UNSPEC};
  std::ignore = connect(connection->socket.get(), &nowhere, sizeof nowhere);
  const absl::Time now = Now();
  const absl::Duration cost = kTimeToRefill * connection->bytes / kFullBudget;
  budget_full_at_ = std::min(std::max(budget_full_at_, now) + cost, now + kTimeToRefill);
  pending_.erase(connection);
}

int64_t Listener::ByteBudget() const {
  const absl::Duration until_full = std::max(budget_full_at_ - Now(), absl::ZeroDuration());
  return kFullBudget - until_full * kFullBudget / kTimeToRefill;
}

}  // namespace shoal::rpc

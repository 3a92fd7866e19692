#include "lib/net/rpc_door.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "absl/strings/str_replace.h"
#include "lib/base/clock.h"
#include "lib/base/status.h"
#include "lib/net/rpc_opening.h"

namespace shoal::rpc {
namespace {

constexpr size_t kMostStrangers = 512;
constexpr absl::Duration kTimeToShowToken = absl::Seconds(10);

// No stranger makes way sooner, or the members of a large job that all connect at once would push
// each other out for ever.
constexpr absl::Duration kFairChance = absl::Seconds(1);

constexpr absl::Duration kRestAfterError = absl::Milliseconds(100);

// HOST:PORT, with no brackets, and an IPv4 address as itself.
std::string NameOf(const sockaddr_storage& peer, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(reinterpret_cast<const sockaddr*>(&peer), size, host.data(), host.size(), port.data(),
              port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  const std::string name = absl::StrFormat("%s:%s", host.data(), port.data());
  constexpr std::string_view kMapped = "::ffff:";
  return name.starts_with(kMapped) ? name.substr(kMapped.size()) : name;
}

// So little always fits in a new socket's buffer.
void Tell(const Descriptor& socket, const std::string& bytes) {
  send(socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Door>> Door::Open(Options options) {
  SHOAL_ASSIGN_OR_RETURN(ReservedPort port, ReservedPort::Reserve(options.address));
  Descriptor bell(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!bell.valid() || fcntl(port.descriptor(), F_SETFL, O_NONBLOCK) != 0 ||
      listen(port.descriptor(), SOMAXCONN) != 0) {
    return SystemError("listen on " + options.address.ToString());
  }
  return std::make_unique<Door>(std::move(port), std::move(bell), std::move(options));
}

Door::Door(ReservedPort port, Descriptor bell, Options options)
    : port_(std::move(port)),
      bell_(std::move(bell)),
      options_(std::move(options)),
      thread_([this](const std::stop_token& stop) { Keep(stop); }) {}

void Door::Close() {
  if (!thread_.request_stop()) return;
  eventfd_write(bell_.get(), 1);
  thread_.join();
  shutdown(port_.descriptor(), SHUT_RDWR);
  while (!strangers_.empty()) TurnAwayOldest();
}

void Door::Vouch(const std::string& peer) {
  if (!options_.tls) return;
  const std::scoped_lock lock(mutex_);
  // Such as ipv4:10.0.0.1:80 or ipv6:%5B::1%5D:80.
  vouched_.push_back(absl::StrReplaceAll(peer, {{"ipv4:", ""}, {"ipv6:%5B", ""}, {"%5D", ""}}));
  eventfd_write(bell_.get(), 1);
}

void Door::Keep(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    const absl::Time now = Now();
    while (!strangers_.empty() && now >= strangers_.front().arrived + kTimeToShowToken)
      TurnAwayOldest();
    const bool has_room = now >= RoomAt();
    absl::Time until = has_room ? now + absl::Hours(1) : RoomAt();
    if (!strangers_.empty()) until = std::min(until, strangers_.front().arrived + kTimeToShowToken);

    std::vector<pollfd> watched = {{bell_.get(), POLLIN},
                                   {has_room ? port_.descriptor() : -1, POLLIN}};
    for (const Stranger& one : strangers_)
      watched.push_back({one.socket.get(), one.is_heard ? short{POLLIN} : short{POLLRDHUP}});
    const timespec wait = absl::ToTimespec(until - now);
    ppoll(watched.data(), watched.size(), &wait, nullptr);

    auto stranger = strangers_.begin();
    for (size_t i = 2; i < watched.size(); ++i) {
      const bool stays = watched[i].revents == 0 || (stranger->is_heard && Hear(*stranger));
      stranger = stays ? std::next(stranger) : strangers_.erase(stranger);
    }
    ForgetVouched();
    if (watched[1].revents != 0) Accept();
  }
}

void Door::ForgetVouched() {
  const std::scoped_lock lock(mutex_);
  eventfd_t rings = 0;
  eventfd_read(bell_.get(), &rings);
  for (const std::string& peer : std::exchange(vouched_, {}))
    strangers_.remove_if([&](const Stranger& one) { return !one.is_heard && one.peer == peer; });
}

absl::Time Door::RoomAt() const {
  if (strangers_.size() < kMostStrangers) return rest_until_;
  return std::max(rest_until_, strangers_.front().arrived + kFairChance);
}

void Door::Accept() {
  while (Now() >= RoomAt()) {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    Descriptor socket(accept4(port_.descriptor(), reinterpret_cast<sockaddr*>(&peer), &size,
                              SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (!socket.valid()) {
      if (errno != EAGAIN) rest_until_ = Now() + kRestAfterError;  // Out of descriptors, likely.
      return;
    }
    if (strangers_.size() == kMostStrangers) TurnAwayOldest();
    const int on = 1;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    if (!options_.tls) Tell(socket, Greeting());
    strangers_.push_back(
        {.socket = std::move(socket), .peer = NameOf(peer, size), .arrived = Now()});
  }
}

void Door::TurnAwayOldest() {
  shutdown(strangers_.front().socket.get(), SHUT_RDWR);  // gRPC may have it open too.
  strangers_.pop_front();
}

bool Door::Hear(Stranger& stranger) const {
  std::array<char, Opening::kLargest> piece;
  const ssize_t size =
      recv(stranger.socket.get(), piece.data(), piece.size() - stranger.received.size(), 0);
  if (size <= 0) return size < 0 && errno == EAGAIN;
  stranger.received.append(piece.data(), size);
  if (options_.tls) {
    Descriptor copy(fcntl(stranger.socket.get(), F_DUPFD_CLOEXEC, 0));
    if (!copy.valid()) return false;
    options_.let_in(std::move(copy), stranger.received);
    stranger.is_heard = false;
    return true;
  }
  const Opening opening = Opening::Read(stranger.received, options_.token);
  if (opening.verdict == Opening::Verdict::kHasToken) {
    options_.let_in(std::move(stranger.socket), opening.bytes);
    return false;
  }
  if (opening.verdict == Opening::Verdict::kIncomplete) return true;
  // Closing with unread input would reset the connection before the client has read the answer.
  Tell(stranger.socket, opening.bytes);
  stranger.is_heard = false;
  return !opening.bytes.empty();
}

}  // namespace shoal::rpc

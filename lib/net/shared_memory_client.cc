#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <deque>
#include <set>
#include <vector>

#include "lib/base/clock.h"
#include "lib/base/status.h"
#include "lib/net/shared_memory.h"
#include "lib/net/shared_memory_channel.h"
#include "lib/net/token.h"

namespace shoal {
namespace {

class SharedMemoryClient final : public RpcClient {
 public:
  SharedMemoryClient(const std::string& method, const std::string& token,
                     std::unique_ptr<RpcClient> network)
      : greeting_{method, Bearer(token)}, network_(std::move(network)) {}

  void SendWith(const std::string& address, const RpcMessage& message,
                Attachment::Pieces attachment, RpcMessage& inbox) override {
    if (Stream* const stream = StreamTo(address)) {
      const auto make_room = [&](size_t size) { return stream->channel.NewAttachment(size); };
      stream->inbox = &inbox;
      if (stream->channel.Send(message, Attachment::Join(attachment, make_room))) return;
      GiveUp(address);
    }
    network_->SendWith(address, message, attachment, inbox);
  }

  // Where a caller uses both transports at once, which is rare, the network's calls only get
  // further once the replies from this machine are in.
  Event Next(absl::Time deadline) override {
    while (events_.empty()) {
      if (std::ranges::none_of(streams_, [](const auto& one) { return one.second.inbox; }))
        return NextOfNetwork(deadline);
      if (!Poll(deadline)) return {.kind = Event::Kind::kTimeout};
    }
    Event event = std::move(events_.front());
    events_.pop_front();
    return event;
  }

  void Drop(const std::string& address) override {
    std::erase_if(events_, [&](const Event& event) { return event.address == address; });
    streams_.erase(address);
    network_->Drop(address);
  }

  void Wake() override {
    eventfd_write(alarm_.get(), 1);
    network_->Wake();
  }

 private:
  struct Stream {
    rpc::SharedMemoryChannel channel;
    RpcMessage* inbox = nullptr;  // Null unless a reply is due.
  };

  // The next stream to an address may be to another process, so it gets a new try.
  Event NextOfNetwork(absl::Time deadline) {
    Event event = network_->Next(deadline);
    if (event.kind == Event::Kind::kEnded) on_network_.erase(event.address);
    return event;
  }

  // Null if the address is the network's.
  Stream* StreamTo(const std::string& address) {
    if (const auto open = streams_.find(address); open != streams_.end()) return &open->second;
    if (on_network_.contains(address) || !alarm_.valid()) return nullptr;
    if (const auto parsed = Address::Parse(address); parsed.ok() && parsed->IsLoopback()) {
      std::optional channel = rpc::SharedMemoryChannel::Connect(address);
      if (channel && channel->Greet(greeting_))
        return &streams_.emplace(address, Stream{*std::move(channel)}).first->second;
    }
    GiveUp(address);
    return nullptr;
  }

  void GiveUp(const std::string& address) {
    on_network_.insert(address);
    streams_.erase(address);
  }

  // False once the deadline has passed.
  bool Poll(absl::Time deadline) {
    sockets_.clear();
    for (const auto& [address, stream] : streams_)
      sockets_.push_back({.fd = stream.channel.socket(), .events = POLLIN});
    sockets_.push_back({.fd = alarm_.get(), .events = POLLIN});
    const timespec wait =
        absl::ToTimespec(std::clamp(deadline - Now(), absl::ZeroDuration(), absl::Hours(1)));
    if (ppoll(sockets_.data(), sockets_.size(), &wait, nullptr) <= 0) return Now() < deadline;

    auto socket = sockets_.begin();
    for (auto next = streams_.begin(); next != streams_.end(); ++socket) {
      auto& [address, stream] = *next++;
      if (socket->revents != 0) Receive(std::string(address), stream);
    }
    if (eventfd_t count = 0; socket->revents != 0 && eventfd_read(alarm_.get(), &count) == 0)
      events_.push_back({.kind = Event::Kind::kWoken});
    return true;
  }

  void Receive(const std::string& address, Stream& stream) {
    RpcMessage* const inbox = std::exchange(stream.inbox, nullptr);
    if (inbox == nullptr) return GiveUp(address);  // Nobody needs to hear of an idle stream's end.
    if (std::optional<Attachment> attachment = stream.channel.Receive(*inbox)) {
      events_.push_back({Event::Kind::kMessage, address, {}, *std::move(attachment)});
      return;
    }
    GiveUp(address);
    events_.push_back({Event::Kind::kEnded, address,
                       Error(absl::StatusCode::kUnavailable, "%s: the stream has ended", address)});
  }

  const rpc::SharedMemoryChannel::Greeting greeting_;
  const std::unique_ptr<RpcClient> network_;
  const Descriptor alarm_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::map<std::string, Stream> streams_;
  std::set<std::string> on_network_;
  std::deque<Event> events_;
  std::vector<pollfd> sockets_;
};

}  // namespace

std::unique_ptr<RpcClient> PreferSharedMemory(const std::string& method, const std::string& token,
                                              std::unique_ptr<RpcClient> network) {
  return std::make_unique<SharedMemoryClient>(method, token, std::move(network));
}

}  // namespace shoal

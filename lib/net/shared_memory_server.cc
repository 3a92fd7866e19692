#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <thread>
#include <vector>

#include "absl/time/clock.h"
#include "lib/base/mutex.h"
#include "lib/base/status.h"
#include "lib/net/shared_memory.h"
#include "lib/net/shared_memory_channel.h"
#include "lib/net/token.h"

namespace shoal {
namespace {

class SharedMemoryPeer final : public RpcPeer {
 public:
  explicit SharedMemoryPeer(rpc::SharedMemoryChannel channel) : channel_(std::move(channel)) {}

  // For the one thread that receives.
  rpc::SharedMemoryChannel& channel() { return channel_; }

  void SendWith(const RpcMessage& message, const Attachment& attachment) override {
    const MutexLock lock(sending_);
    if (!channel_.Send(message, attachment)) Cancel();
  }

  Attachment NewAttachment(size_t size) override {
    const MutexLock lock(sending_);
    return channel_.NewAttachment(size);
  }

  void Cancel() override { channel_.Shutdown(); }

 private:
  Mutex sending_;
  rpc::SharedMemoryChannel channel_;
};

// Its threads all wait for every socket. One that is ready goes to a single thread, and is not
// watched again until that is done with it.
class SharedMemoryServer final : public RpcServer {
 public:
  explicit SharedMemoryServer(Options options) : options_(std::move(options)) {}

  ~SharedMemoryServer() override {
    eventfd_write(stop_.get(), 1);
    threads_.clear();
    const MutexLock lock(mutex_);
    for (const auto& [socket, stream] : idle_) stream.peer->Cancel();
  }

  absl::Status Listen() {
    SHOAL_ASSIGN_OR_RETURN(listener_, rpc::SharedMemoryChannel::Listen(address().ToString()));
    if (!Watch(EPOLL_CTL_ADD, stop_.get(), EPOLLIN) || !Watch(EPOLL_CTL_ADD, listener_.get()))
      return SystemError("wait for this machine's processes");
    for (int i = 0; i < options_.threads; ++i) threads_.emplace_back([this] { Run(); });
    return absl::OkStatus();
  }

  Address address() const override { return options_.address; }

 private:
  struct Stream {
    std::shared_ptr<SharedMemoryPeer> peer;
    std::unique_ptr<RpcHandler> handler;  // Null until the client has shown the token.
  };

  bool Watch(int operation, int socket, uint32_t events = EPOLLIN | EPOLLONESHOT) const {
    epoll_event event{.events = events, .data = {.fd = socket}};
    return epoll_ctl(poller_.get(), operation, socket, &event) == 0;
  }

  void Run() {
    while (true) {
      epoll_event event{};
      if (epoll_wait(poller_.get(), &event, 1, /*timeout=*/-1) != 1) continue;
      if (event.data.fd == stop_.get()) return;
      event.data.fd == listener_.get() ? Accept() : Serve(event.data.fd);
    }
  }

  void Accept() {
    if (auto channel = rpc::SharedMemoryChannel::Accept(listener_); channel.ok()) {
      KeepWatching(EPOLL_CTL_ADD, {std::make_shared<SharedMemoryPeer>(*std::move(channel))});
    } else if (!absl::IsPermissionDenied(channel.status())) {
      absl::SleepFor(absl::Milliseconds(10));  // Descriptors have run out, and it is still ready.
    }
    Watch(EPOLL_CTL_MOD, listener_.get());
  }

  void Serve(int socket) {
    Stream stream = Take(socket);
    if (stream.handler ? PassOnMessage(stream) : Admit(stream))
      return KeepWatching(EPOLL_CTL_MOD, std::move(stream));
    stream.peer->Cancel();
  }

  bool Admit(Stream& stream) const {
    const auto greeting = stream.peer->channel().ReceiveGreeting();
    if (!greeting || !Presents(greeting->authorization, options_.token) ||
        !options_.methods.contains(greeting->method))
      return false;
    stream.handler = options_.methods.at(greeting->method)(stream.peer);
    return true;
  }

  static bool PassOnMessage(const Stream& stream) {
    const auto attachment = stream.peer->channel().Receive(stream.handler->inbox());
    if (attachment) stream.handler->OnMessage(*attachment);
    return attachment.has_value();
  }

  Stream Take(int socket) {
    const MutexLock lock(mutex_);
    return std::move(idle_.extract(socket).mapped());
  }

  void KeepWatching(int operation, Stream stream) {
    const int socket = stream.peer->channel().socket();
    const MutexLock lock(mutex_);
    if (!Watch(operation, socket)) return stream.peer->Cancel();
    idle_.emplace(socket, std::move(stream));
  }

  const Options options_;
  const Descriptor poller_{epoll_create1(EPOLL_CLOEXEC)};
  const Descriptor stop_{eventfd(0, EFD_CLOEXEC)};
  Descriptor listener_;

  Mutex mutex_;
  std::map<int, Stream> idle_ ABSL_GUARDED_BY(mutex_);  // By socket: those that no thread has.

  std::vector<std::jthread> threads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> StartSharedMemoryServer(RpcServer::Options options) {
  auto server = std::make_unique<SharedMemoryServer>(std::move(options));
  SHOAL_RETURN_IF_ERROR(server->Listen());
  return server;
}

}  // namespace shoal

#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "lib/io/descriptor.h"
#include "lib/net/rpc.h"

namespace shoal::rpc {

// One end of a stream through shared memory. Each end writes its messages into a buffer of its own,
// which the other has mapped to read, so a message lasts until its sender begins the next.
//
// Nothing here waits. One thread may send while another receives.
class SharedMemoryChannel {
 public:
  static absl::StatusOr<Descriptor> Listen(const std::string& address);
  // These two fail where the other end is another user's, the first with PERMISSION_DENIED.
  static absl::StatusOr<SharedMemoryChannel> Accept(const Descriptor& listener);
  static std::optional<SharedMemoryChannel> Connect(const std::string& address);

  // It is readable when there is something to receive, or the other end has gone.
  int socket() const { return socket_.get(); }

  // A client's first words, which come before any message.
  struct Greeting {
    std::string method;
    std::string authorization;
  };
  bool Greet(const Greeting& greeting);
  std::optional<Greeting> ReceiveGreeting();

  // Where it fits, this is in the buffer, so that Send() need not copy it.
  Attachment NewAttachment(size_t size);

  // If either of these fails, the stream is over.
  bool Send(const RpcMessage& message, const Attachment& attachment);
  std::optional<Attachment> Receive(RpcMessage& message);

  // Both ends then see the stream end.
  void Shutdown();

 private:
  struct Buffer {
    static Buffer Map(const Descriptor& file, size_t size, int protection);

    Attachment Front(size_t floats) const {
      return {memory, {static_cast<float*>(memory.get()), floats}};
    }
    uint8_t* bytes() const { return static_cast<uint8_t*>(memory.get()); }

    std::shared_ptr<void> memory;
    size_t size = 0;  // 0 if there is none.
  };

  explicit SharedMemoryChannel(Descriptor socket) : socket_(std::move(socket)) {}

  Descriptor socket_;
  Buffer outgoing_;
  Buffer incoming_;
};

}  // namespace shoal::rpc

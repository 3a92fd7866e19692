#pragma once

#include <google/protobuf/message_lite.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "lib/net/address.h"
#include "lib/net/attachment.h"
#include "lib/net/certificates.h"

// gRPC, as Shoal uses it: long-lived streams in both directions, each opened with the job's token.
// The server checks the token in a call's metadata and then sends its own metadata. A client sends
// no message before that, because a connection may carry only a few bytes until it has shown the
// token.
//
// A stream holds at most one message that is waiting to be sent, and a newer one replaces it. That
// bounds memory when a peer stops reading, and suits both protocols: one sends whole states, and
// the other has one request in flight. For the latter, shared_memory.h is a second transport behind
// the same interfaces.
namespace shoal {

using RpcMessage = google::protobuf::MessageLite;

inline constexpr const char* kAttendMethod = "/shoal.pb.Master/Attend";
inline constexpr const char* kExchangeMethod = "/shoal.pb.Ps/Exchange";
inline constexpr const char* kFeedMethod = "/shoal.pb.Ps/Feed";
inline constexpr const char* kAskMethod = "/shoal.pb.Programs/Ask";
inline constexpr const char* kPassMethod = "/shoal.pb.ModelServer/Pass";

inline constexpr int kLargestRpcMessage = 1 << 30;

// With certificates, a server or a client uses mutual TLS. An error makes it fail with that error.
using RpcCertificates = absl::StatusOr<std::optional<Certificates>>;

// The server's end of a stream. Thread-safe, and harmless to use after the stream has ended.
class RpcPeer {
 public:
  virtual ~RpcPeer() = default;

  void Send(const RpcMessage& message) { SendWith(message, {}); }
  virtual void SendWith(const RpcMessage& message, const Attachment& attachment) = 0;

  // Room for the next message's attachment, wherever that is cheapest to send from.
  virtual Attachment NewAttachment(size_t size) { return Attachment::OnHeap(size); }

  virtual void Cancel() = 0;
};

// Serves one stream, and is destroyed when it ends. Calls come one at a time, on the server's
// threads, so they must not wait for other streams.
class RpcHandler {
 public:
  virtual ~RpcHandler() = default;
  // The next message is parsed into this, so that its buffers are reused.
  virtual RpcMessage& inbox() = 0;
  virtual void OnMessage(const Attachment& attachment) = 0;
};

class RpcServer {
 public:
  using HandlerFactory = std::function<std::unique_ptr<RpcHandler>(std::shared_ptr<RpcPeer>)>;
  struct Options {
    Address address;
    std::string token;
    int threads = 1;
    std::map<std::string, HandlerFactory> methods;
    RpcCertificates tls = OwnCertificates();
  };

  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(Options options);

  // Cancels every stream and waits for its handler to be destroyed.
  virtual ~RpcServer() = default;

  virtual Address address() const = 0;
};

// Streams of one method to any number of servers. For one thread, except Wake().
class RpcClient {
 public:
  struct Event {
    enum class Kind { kMessage, kEnded, kWoken, kTimeout };
    Kind kind;
    std::string address;
    absl::Status status;    // Why the stream ended; never OK.
    Attachment attachment;  // The message's. The next Send() to its address may overwrite it.
  };

  static std::unique_ptr<RpcClient> Create(std::string method, std::string token,
                                           RpcCertificates tls = OwnCertificates());
  virtual ~RpcClient() = default;

  // Opens a stream to `address` if there is none. What comes back is parsed into `inbox`, which
  // must stay valid while Next() can deliver to it.
  void Send(const std::string& address, const RpcMessage& message, RpcMessage& inbox) {
    SendWith(address, message, {}, inbox);
  }
  virtual void SendWith(const std::string& address, const RpcMessage& message,
                        Attachment::Pieces attachment, RpcMessage& inbox) = 0;

  // Does the sending and receiving, until there is something to tell.
  virtual Event Next(absl::Time deadline) = 0;

  // Ends a stream and its connection. Nothing more is heard of it.
  virtual void Drop(const std::string& address) = 0;

  // Makes the current or the next call of Next() return. From any thread.
  virtual void Wake() = 0;
};

// By default any thread that waits in gRPC reads the sockets of all, and then wakes the one whose
// message it was, on another core. With this each reads its own, at a cost that grows with their
// number. Call it before any thread starts.
void ExpectFewConnections();

}  // namespace shoal

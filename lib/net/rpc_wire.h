#pragma once

#include <grpcpp/support/byte_buffer.h>

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "lib/net/rpc.h"

// What RpcClient and RpcServer share. Only they include gRPC.
namespace shoal::rpc {

inline constexpr const char* kAuthorizationKey = "authorization";

// Settings that must agree at both ends of a connection.
std::vector<std::pair<const char*, int>> ConnectionSettings();

// An attachment comes first, as a packed field that no message declares, so the bytes remain a
// valid message. It is sent from where it is.
grpc::ByteBuffer Serialize(const RpcMessage& message, const Attachment& attachment);
// Gives the attachment, unless the bytes are no such message.
std::optional<Attachment> Parse(grpc::ByteBuffer& bytes, RpcMessage& message);

// A completion queue's tag is a callback, which runs once.
using Completion = std::function<void(bool ok)>;
void* Tag(Completion completion);
void Complete(void* tag, bool ok);

// A stream's writes: one in flight, and the newest of those that came since.
class Outbox {
 public:
  void Put(const grpc::ByteBuffer& bytes) { waiting_ = bytes; }
  void OnWritten() { writing_ = false; }
  bool writing() const { return writing_; }

  // What to write now, if anything.
  std::optional<grpc::ByteBuffer> Take() {
    if (writing_ || !waiting_) return std::nullopt;
    writing_ = true;
    return std::exchange(waiting_, std::nullopt);
  }

 private:
  std::optional<grpc::ByteBuffer> waiting_;
  bool writing_ = false;
};

}  // namespace shoal::rpc

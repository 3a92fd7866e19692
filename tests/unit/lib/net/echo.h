#pragma once

#include <algorithm>
#include <memory>

#include "lib/net/rpc.h"
#include "proto/model.pb.h"

namespace shoal {

// Sends each message back, with its attachment in reverse.
class Echo final : public RpcHandler {
 public:
  static std::unique_ptr<RpcHandler> Create(std::shared_ptr<RpcPeer> peer) {
    return std::make_unique<Echo>(std::move(peer));
  }

  explicit Echo(std::shared_ptr<RpcPeer> peer) : peer_(std::move(peer)) {}
  RpcMessage& inbox() override { return message_; }

  void OnMessage(const Attachment& attachment) override {
    Attachment reversed = peer_->NewAttachment(attachment.values().size());
    std::ranges::reverse_copy(attachment.values(), reversed.mutable_values().begin());
    peer_->SendWith(message_, reversed);
  }

 private:
  const std::shared_ptr<RpcPeer> peer_;
  pb::Rows message_;
};

}  // namespace shoal

#include "lib/net/rpc_wire.h"

#include <grpc/grpc.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <cstdlib>

#ifdef SHOAL_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

#include "absl/synchronization/mutex.h"
#include "lib/base/status.h"

void shoal::ExpectFewConnections() { setenv("GRPC_POLL_STRATEGY", "poll", /*replace=*/0); }

namespace shoal::rpc {

std::vector<std::pair<const char*, int>> ConnectionSettings() {
  // Debian's Abseil is built with its debugging aids on, and this one costs on every lock.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  constexpr int kWindow = 16 << 20;
  return {
      {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, kLargestRpcMessage},
      // A wide window lets a whole pull or push leave without waiting for credit. The connection's
      // own stays at 64 KiB unless it is probed.
      {GRPC_ARG_HTTP2_BDP_PROBE, 1},
      {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, kWindow},
      {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kWindow - 1},
      // Leases find dead peers. Pings only clear away the connections that they leave behind.
      {GRPC_ARG_KEEPALIVE_TIME_MS, 120'000},
      {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 120'000},
      {GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1},
      {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
      {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 60'000},
      {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},  // A long reply on a slow link draws many probes.
      {GRPC_ARG_ENABLE_CHANNELZ, 0},
  };
}

grpc::ByteBuffer Serialize(const RpcMessage& message) {
  const size_t size = message.ByteSizeLong();
  SHOAL_CHECK(size <= kLargestRpcMessage);
  grpc_slice bytes = grpc_slice_malloc(size);
  message.SerializeWithCachedSizesToArray(GRPC_SLICE_START_PTR(bytes));
  const grpc::Slice slice(bytes, grpc::Slice::STEAL_REF);
  return {&slice, 1};
}

grpc::ByteBuffer Serialize(ZeroCopyMessage message) {
  SHOAL_CHECK(message.size() <= kLargestRpcMessage);
  std::vector<grpc::Slice> slices;
  for (ZeroCopyMessage::Piece& piece : message.pieces()) {
    slices.emplace_back(piece.head);
    ZeroCopyMessage::Floats* floats = piece.floats.release();
    if (floats == nullptr) continue;
    slices.emplace_back(
        floats->mutable_data(), floats->size() * sizeof(float),
        [](void* sent) { delete static_cast<ZeroCopyMessage::Floats*>(sent); }, floats);
  }
  return {slices.data(), slices.size()};
}

bool Parse(grpc::ByteBuffer& bytes, RpcMessage& message) {
  grpc::ProtoBufferReader reader(&bytes);
  return reader.status().ok() && message.ParseFromZeroCopyStream(&reader);
}

// ThreadSanitizer cannot see the locks inside gRPC that order these two, so it is told.
void* Tag(Completion completion) {
  void* tag = new Completion(std::move(completion));
#ifdef SHOAL_THREAD_SANITIZER
  __tsan_release(tag);
#endif
  return tag;
}

void Complete(void* tag, bool ok) {
#ifdef SHOAL_THREAD_SANITIZER
  __tsan_acquire(tag);
#endif
  const std::unique_ptr<Completion> completion(static_cast<Completion*>(tag));
  (*completion)(ok);
}

}  // namespace shoal::rpc

#include "lib/net/rpc_wire.h"

#include <google/protobuf/io/coded_stream.h>
#include <grpc/grpc.h>
#include <grpcpp/support/proto_buffer_reader.h>

#include <array>
#include <bit>
#include <cstdlib>

#ifdef SHOAL_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

#include "absl/synchronization/mutex.h"
#include "lib/base/status.h"

void shoal::ExpectFewConnections() { setenv("GRPC_POLL_STRATEGY", "poll", /*replace=*/0); }

namespace shoal::rpc {
namespace {

static_assert(std::endian::native == std::endian::little);

// That of field 2,000, with a length.
constexpr uint32_t kAttachmentTag = 2000 << 3 | 2;

bool BeginsWithAttachment(grpc::ByteBuffer& bytes) {
  grpc::ProtoBufferReader reader(&bytes);
  return google::protobuf::io::CodedInputStream(&reader).ReadTag() == kAttachmentTag;
}

}  // namespace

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

grpc::ByteBuffer Serialize(const RpcMessage& message, const Attachment& attachment) {
  const size_t size = message.ByteSizeLong();
  const std::span<const float> values = attachment.values();
  SHOAL_CHECK(size + values.size_bytes() <= kLargestRpcMessage);
  std::vector<grpc::Slice> slices;
  if (!values.empty()) {
    using Coded = google::protobuf::io::CodedOutputStream;
    std::array<uint8_t, 16> header{};
    const uint8_t* const end = Coded::WriteVarint64ToArray(
        values.size_bytes(), Coded::WriteTagToArray(kAttachmentTag, header.data()));
    slices.emplace_back(header.data(), end - header.data());
    // The tag keeps the values alive until gRPC is done with them.
    slices.emplace_back(
        Attachment(attachment).mutable_values().data(), values.size_bytes(),
        [](void* tag) { Complete(tag, /*ok=*/true); }, Tag([attachment](bool /*ok*/) {}));
  }
  grpc_slice bytes = grpc_slice_malloc(size);
  message.SerializeWithCachedSizesToArray(GRPC_SLICE_START_PTR(bytes));
  slices.emplace_back(bytes, grpc::Slice::STEAL_REF);
  return {slices.data(), slices.size()};
}

std::optional<Attachment> Parse(grpc::ByteBuffer& bytes, RpcMessage& message) {
  const bool has_attachment = BeginsWithAttachment(bytes);
  grpc::ProtoBufferReader reader(&bytes);
  if (!reader.status().ok()) return std::nullopt;
  Attachment attachment;
  if (has_attachment) {
    google::protobuf::io::CodedInputStream input(&reader);
    uint32_t size = 0;
    input.ReadTag();
    if (!input.ReadVarint32(&size) || size > bytes.Length() || size % sizeof(float) != 0)
      return std::nullopt;
    attachment = Attachment::OnHeap(size / sizeof(float));
    if (size > 0 && !input.ReadRaw(attachment.mutable_values().data(), static_cast<int>(size)))
      return std::nullopt;
  }
  if (!message.ParseFromZeroCopyStream(&reader)) return std::nullopt;
  return attachment;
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

#include <grpcpp/alarm.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include "lib/base/clock.h"
#include "lib/base/mutex.h"
#include "lib/base/status.h"
#include "lib/net/certificates.h"
#include "lib/net/rpc.h"
#include "lib/net/rpc_wire.h"
#include "lib/net/token.h"

namespace shoal {
namespace {

std::shared_ptr<grpc::ChannelCredentials> ClientCredentials(
    const std::optional<Certificates>& tls) {
  if (!tls) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({.pem_root_certs = tls->authority,
                               .pem_private_key = tls->key,
                               .pem_cert_chain = tls->certificate});
}

// A connection of its own, so that dropping it is a fresh start with no back-off to sit out.
std::shared_ptr<grpc::Channel> Connect(const std::string& address,
                                       const std::optional<Certificates>& tls) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : rpc::ConnectionSettings()) arguments.SetInt(name, value);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // The time to connect. A Service may for a moment route to a pod that is gone, and never answers.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 2000);
  // A numeric address needs no resolver, which would look for DNS records of its own.
  std::string target = address;
  if (const auto numeric = Address::Parse(address); numeric.ok()) {
    target = numeric->ToString();
    target.insert(0, target.starts_with('[') ? "ipv6:" : "ipv4:");
  }
  if (tls) arguments.SetSslTargetNameOverride(kTlsName);
  return grpc::CreateCustomChannel(target, ClientCredentials(tls), arguments);
}

gpr_timespec ToGrpcDeadline(absl::Time deadline) {
  const auto wait = ToSteady(deadline) - std::chrono::steady_clock::now();
  return gpr_time_add(gpr_now(GPR_CLOCK_MONOTONIC),
                      gpr_time_from_nanos(wait.count(), GPR_TIMESPAN));
}

class GrpcClient final : public RpcClient {
 public:
  GrpcClient(std::string method, std::string token, RpcCertificates tls)
      : method_(std::move(method)), token_(std::move(token)), tls_(std::move(tls)) {}

  ~GrpcClient() override {
    while (!streams_.empty()) Drop(std::string(streams_.begin()->first));
    void* tag = nullptr;
    bool ok = false;
    while (unfinished_ > 0 && queue_.Next(&tag, &ok)) rpc::Complete(tag, ok);
    queue_.Shutdown();
    while (queue_.Next(&tag, &ok)) rpc::Complete(tag, ok);
  }

  void SendWith(const std::string& address, const RpcMessage& message,
                Attachment::Pieces attachment, RpcMessage& inbox) override {
    if (!tls_.ok()) {
      event_ = {.kind = Event::Kind::kEnded, .address = address, .status = tls_.status()};
      return;
    }
    std::shared_ptr<Stream>& stream = streams_[address];
    if (!stream) stream = Open(address);
    stream->inbox = &inbox;
    stream->outbox.Put(rpc::Serialize(message, Attachment::Join(attachment, Attachment::OnHeap)));
    Flush(stream);
  }

  Event Next(absl::Time deadline) override {
    while (!event_) {
      void* tag = nullptr;
      bool ok = false;
      if (queue_.AsyncNext(&tag, &ok, ToGrpcDeadline(deadline)) !=
          grpc::CompletionQueue::GOT_EVENT) {
        return {.kind = Event::Kind::kTimeout};
      }
      rpc::Complete(tag, ok);
    }
    Event event = *std::move(event_);
    event_.reset();
    return event;
  }

  void Drop(const std::string& address) override {
    const auto dropped = streams_.extract(address);
    if (!dropped) return;
    dropped.mapped()->inbox = nullptr;
    dropped.mapped()->context.TryCancel();
  }

  void Wake() override {
    const MutexLock lock(alarm_mutex_);
    if (alarm_) return;
    alarm_.emplace().Set(&queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), rpc::Tag([this](bool /*ok*/) {
      const MutexLock relock(alarm_mutex_);
      alarm_.reset();
      event_ = {.kind = Event::Kind::kWoken};
    }));
  }

 private:
  // Kept alive by its pending operations.
  struct Stream {
    std::string address;
    grpc::ClientContext context;
    std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call;
    RpcMessage* inbox = nullptr;  // Null once dropped.
    grpc::ByteBuffer received;
    rpc::Outbox outbox;
    bool open = false;
    grpc::Status status;
  };

  std::shared_ptr<Stream> Open(const std::string& address) {
    auto stream = std::make_shared<Stream>();
    stream->address = address;
    stream->context.AddMetadata(rpc::kAuthorizationKey, Bearer(token_));
    stream->call =
        grpc::GenericStub(Connect(address, *tls_)).PrepareCall(&stream->context, method_, &queue_);
    ++unfinished_;
    stream->call->StartCall(rpc::Tag([this, stream](bool ok) {
      if (!ok) return Finish(stream);
      AwaitAcceptance(stream);
    }));
    return stream;
  }

  // The server sends its metadata once it has checked the token. If it refuses, the read fails.
  void AwaitAcceptance(const std::shared_ptr<Stream>& stream) {
    stream->call->ReadInitialMetadata(rpc::Tag([this, stream](bool ok) {
      if (!ok) return Finish(stream);
      stream->open = true;
      Read(stream);
      Flush(stream);
    }));
  }

  void Flush(const std::shared_ptr<Stream>& stream) {
    if (!stream->open) return;
    if (const auto bytes = stream->outbox.Take()) {
      stream->call->Write(*bytes, rpc::Tag([this, stream](bool ok) {
        if (!ok) return;  // The read fails too, and ends the stream.
        stream->outbox.OnWritten();
        Flush(stream);
      }));
    }
  }

  void Read(const std::shared_ptr<Stream>& stream) {
    stream->call->Read(&stream->received, rpc::Tag([this, stream](bool ok) {
      std::optional<Attachment> attachment;
      if (ok && stream->inbox != nullptr) attachment = rpc::Parse(stream->received, *stream->inbox);
      if (!attachment) {
        if (ok) stream->context.TryCancel();
        return Finish(stream);
      }
      stream->received.Clear();
      event_ = {.kind = Event::Kind::kMessage,
                .address = stream->address,
                .attachment = *std::move(attachment)};
      Read(stream);
    }));
  }

  void Finish(const std::shared_ptr<Stream>& stream) {
    stream->open = false;
    stream->call->Finish(&stream->status, rpc::Tag([this, stream](bool /*ok*/) {
      --unfinished_;
      if (stream->inbox == nullptr) return;
      streams_.erase(stream->address);
      // gRPC and Abseil number their codes alike.
      const auto code = stream->status.ok()
                            ? absl::StatusCode::kUnavailable
                            : static_cast<absl::StatusCode>(stream->status.error_code());
      event_ = {.kind = Event::Kind::kEnded,
                .address = stream->address,
                .status = Error(code, "%s: %s", stream->address, stream->status.error_message())};
    }));
  }

  const std::string method_;
  const std::string token_;
  const RpcCertificates tls_;
  grpc::CompletionQueue queue_;
  std::map<std::string, std::shared_ptr<Stream>> streams_;
  int unfinished_ = 0;  // Dropped streams too.
  std::optional<Event> event_;

  Mutex alarm_mutex_;
  std::optional<grpc::Alarm> alarm_ ABSL_GUARDED_BY(alarm_mutex_);
};

}  // namespace

std::unique_ptr<RpcClient> RpcClient::Create(std::string method, std::string token,
                                             RpcCertificates tls) {
  return std::make_unique<GrpcClient>(std::move(method), std::move(token), std::move(tls));
}

}  // namespace shoal

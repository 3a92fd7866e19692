#include <grpc/support/log.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <thread>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/mutex.h"
#include "lib/base/status.h"
#include "lib/net/rpc.h"
#include "lib/net/rpc_listener.h"
#include "lib/net/rpc_wire.h"
#include "lib/net/token.h"

namespace shoal {
namespace {

constexpr int kLargestMetadata = 8 << 10;
constexpr int kMostStreamsOfConnection = 16;

// gRPC logs an error for each malformed frame, so a caller without the token could flood the log.
void LogSparingly(gpr_log_func_args* line) {
  static std::atomic<int64_t> last_second = 0;
  if (line->severity != GPR_LOG_SEVERITY_ERROR) return LogInfo("gRPC: %s", line->message);
  const int64_t second = absl::ToUnixSeconds(Now());
  if (last_second.exchange(second) != second) LogWarning("gRPC: %s", line->message);
}

std::shared_ptr<grpc::ServerCredentials> ServerCredentials(const std::optional<Certificates>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls->authority;
  options.pem_key_cert_pairs = {{.private_key = tls->key, .cert_chain = tls->certificate}};
  return grpc::SslServerCredentials(options);
}

// Kept alive by its pending operations, and by whoever holds it as a peer.
class ServerStream final : public RpcPeer, public std::enable_shared_from_this<ServerStream> {
 public:
  explicit ServerStream(std::function<void()> on_finished) : on_finished_(std::move(on_finished)) {}

  void Await(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue,
             rpc::Completion on_call) {
    service.RequestCall(&call_->context, &call_->stream, &queue, &queue,
                        rpc::Tag(std::move(on_call)));
  }

  void Serve(const RpcServer::Options& options, rpc::Listener& listener) {
    const auto& headers = call_->context.client_metadata();
    const auto shown = headers.find(rpc::kAuthorizationKey);
    if (shown == headers.end() ||
        !Presents({shown->second.data(), shown->second.size()}, options.token)) {
      return End({grpc::UNAUTHENTICATED, "this call needs the job's token"});
    }
    listener.MarkAuthenticated(call_->context.peer());
    const auto method = options.methods.find(call_->context.method());
    if (method == options.methods.end()) return End({grpc::UNIMPLEMENTED, "no such method"});
    // This tells the client that it may send. If it fails, so does the read.
    const MutexLock lock(mutex_);  // As for every other write.
    call_->stream.SendInitialMetadata(
        rpc::Tag([self = shared_from_this(), &make_handler = method->second](bool /*ok*/) {
          self->handler_ = make_handler(self);
          self->Read();
        }));
  }

  void SendWith(const RpcMessage& message, const Attachment& attachment) override {
    const grpc::ByteBuffer bytes = rpc::Serialize(message, attachment);
    const MutexLock lock(mutex_);
    if (ending_) return;
    outbox_.Put(bytes);
    Flush();
  }

  void Cancel() override {
    const MutexLock lock(mutex_);
    if (call_) call_->context.TryCancel();
  }

 private:
  struct Call {
    grpc::GenericServerContext context;
    grpc::GenericServerAsyncReaderWriter stream{&context};
    grpc::ByteBuffer received;
  };

  void Read() {
    call_->stream.Read(&call_->received,
                       rpc::Tag([self = shared_from_this()](bool ok) { self->OnRead(ok); }));
  }

  void OnRead(bool ok) {
    if (!ok) return End(grpc::Status::OK);
    const std::optional<Attachment> attachment = rpc::Parse(call_->received, handler_->inbox());
    if (!attachment) return End({grpc::INVALID_ARGUMENT, "the message cannot be parsed"});
    call_->received.Clear();
    handler_->OnMessage(*attachment);
    Read();
  }

  void End(const grpc::Status& status) {
    handler_.reset();
    const MutexLock lock(mutex_);
    ending_ = status;
    Flush();
  }

  // Starts the next write or, when there are no more, the finish.
  void Flush() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (const auto bytes = outbox_.Take()) {
      call_->stream.Write(*bytes, rpc::Tag([self = shared_from_this()](bool /*ok*/) {
        const MutexLock lock(self->mutex_);
        self->outbox_.OnWritten();
        self->Flush();
      }));
    } else if (ending_ && !outbox_.writing()) {
      call_->stream.Finish(*ending_, rpc::Tag([self = shared_from_this()](bool /*ok*/) {
        {
          const MutexLock lock(self->mutex_);
          self->call_.reset();  // A peer may outlive the server, and a call may not.
        }
        self->on_finished_();
      }));
    }
  }

  const std::function<void()> on_finished_;
  // Reading uses it without the lock, because it is reset only after the last read.
  std::unique_ptr<Call> call_ = std::make_unique<Call>();
  std::unique_ptr<RpcHandler> handler_;

  Mutex mutex_;
  rpc::Outbox outbox_ ABSL_GUARDED_BY(mutex_);
  std::optional<grpc::Status> ending_ ABSL_GUARDED_BY(mutex_);
};

class GrpcServer final : public RpcServer {
 public:
  explicit GrpcServer(Options options) : options_(std::move(options)) {}

  ~GrpcServer() override {
    if (listener_) listener_->Stop();
    {
      const MutexLock lock(mutex_);
      stopping_ = true;
    }
    server_->Shutdown(std::chrono::system_clock::now());
    {
      const MutexLock lock(mutex_);
      while (streams_ > 0) idle_.wait(mutex_);
    }
    queue_->Shutdown();
    RunCompletions();
  }

  absl::Status Listen() {
    gpr_set_log_function(LogSparingly);
    grpc::ServerBuilder builder;
    for (const auto& [name, value] : rpc::ConnectionSettings()) {
      builder.AddChannelArgument(name, value);
    }
    builder.AddChannelArgument(GRPC_ARG_MAX_METADATA_SIZE, kLargestMetadata);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, kMostStreamsOfConnection);
    acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        ServerCredentials(*options_.tls));
    builder.RegisterAsyncGenericService(&service_);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    SHOAL_CHECK(server_ != nullptr);
    SHOAL_ASSIGN_OR_RETURN(
        listener_,
        rpc::Listener::Start({.address = options_.address,
                              .tls = options_.tls->has_value(),
                              .on_connection = std::bind_front(&GrpcServer::Adopt, this)}));
    AwaitStream();
    for (int i = 0; i < options_.threads; ++i) threads_.emplace_back([this] { RunCompletions(); });
    return absl::OkStatus();
  }

  Address address() const override { return listener_->address(); }

 private:
  void Adopt(Descriptor socket) {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters connection{
        .fd = socket.Release()};
    acceptor_->HandleNewConnection(&connection);
  }

  void RunCompletions() {
    void* tag = nullptr;
    for (bool ok = false; queue_->Next(&tag, &ok);) rpc::Complete(tag, ok);
  }

  void AwaitStream() {
    const MutexLock lock(mutex_);
    if (stopping_) return;
    ++streams_;
    auto stream = std::make_shared<ServerStream>([this] { OnStreamGone(); });
    stream->Await(service_, *queue_, [this, stream](bool ok) {
      if (!ok) return OnStreamGone();
      AwaitStream();
      stream->Serve(options_, *listener_);
    });
  }

  void OnStreamGone() {
    const MutexLock lock(mutex_);
    if (--streams_ == 0) idle_.notify_all();
  }

  const Options options_;
  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<rpc::Listener> listener_;

  Mutex mutex_;
  ConditionVariable idle_;
  int streams_ ABSL_GUARDED_BY(mutex_) = 0;  // The awaited one counts too.
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;

  std::vector<std::jthread> threads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(Options options) {
  SHOAL_RETURN_IF_ERROR(options.tls.status());
  auto server = std::make_unique<GrpcServer>(std::move(options));
  SHOAL_RETURN_IF_ERROR(server->Listen());
  return server;
}

}  // namespace shoal
